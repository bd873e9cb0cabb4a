load("//bazel:defs.bzl", "by_backend", "pinmem_test")

pinmem_test(
    name = "cpp_test",
    deps = ["//tests/pool:fixture"] + by_backend(
        cuda = ["//tests/gpu:pools"],
        hip = ["//tests/gpu:pools"],
        host = [],
    ),
)
