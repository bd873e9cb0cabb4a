load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "static",
    srcs = ["main.c"],
    deps = ["@pinmem"],
)

cc_binary(
    name = "shared",
    srcs = ["main.c"],
    deps = ["@pinmem//:shared"],
)

cc_binary(
    name = "cuda",
    srcs = ["main.c"],
    deps = ["@pinmem//:cuda"],
)
