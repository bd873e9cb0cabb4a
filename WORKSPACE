workspace(name = "pinmem")

load("//bazel:repositories.bzl", "pinmem_repositories")

pinmem_repositories()

local_repository(
    name = "googletest",
    path = "bazel/offline/googletest",
)
