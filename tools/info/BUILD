load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:defs.bzl", "LIBRARY_OPTS", "by_backend")

cc_library(
    name = "info",
    srcs = glob(
        ["*.c"],
        exclude = ["main.c"],
    ),
    hdrs = glob(["*.h"]),
    copts = LIBRARY_OPTS,
    linkstatic = True,
    visibility = ["//tests/info:__pkg__"],
    deps = [
        "//:core",
        "//:pinmem",
    ] + by_backend(
        cuda = ["//examples:gpu"],
        hip = ["//examples:gpu"],
        host = [],
    ),
)

cc_binary(
    name = "pinmem-info",
    srcs = ["main.c"],
    copts = LIBRARY_OPTS,
    visibility = ["//visibility:public"],
    deps = [":info"],
)
