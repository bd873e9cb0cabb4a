"""Random mixed use for as long as it is told: ./bazelw run --config=cuda_sim //tests/soak -- 600"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//bazel:defs.bzl", "LIBRARY_OPTS", "by_backend")

package(default_testonly = True)

cc_library(
    name = "bias",
    srcs = ["bias.c"],
    hdrs = ["bias.h"],
    copts = LIBRARY_OPTS,
    linkstatic = True,
    deps = [
        "//:core",
        "//:pinmem",
    ],
)

cc_library(
    name = "program",
    srcs = [
        "attempt.h",
        "kills.cc",
        "main.cc",
        "rank.cc",
        "soak.h",
        "streams.h",
        "worker.cc",
        "worker.h",
    ],
    deps = [
        ":bias",
        "//:pinmem",
        "//tests/support:faults",
    ] + by_backend(
        cuda = ["//examples:gpu"],
        hip = ["//examples:gpu"],
        host = [],
    ),
    alwayslink = True,
)

cc_binary(
    name = "soak",
    tags = ["manual"],
    deps = [":program"],
)

cc_test(
    name = "short_test",
    size = "medium",
    args = ["2"],
    deps = [":program"],
)
