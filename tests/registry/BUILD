load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:defs.bzl", "LIBRARY_OPTS", "pinmem_test")

package(default_testonly = True)

cc_library(
    name = "fixture",
    hdrs = ["fixture.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support:status"],
)

cc_library(
    name = "internals",
    srcs = ["internals.c"],
    hdrs = ["internals.h"],
    copts = LIBRARY_OPTS,
    visibility = ["//tests:__subpackages__"],
    deps = ["//:core"],
)

cc_library(
    name = "model",
    srcs = ["model.cc"],
    hdrs = ["model.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = ["//:core"],
)

pinmem_test(
    name = "registry_test",
    srcs = [
        "interface_test.cc",
        "memory_test.cc",
        "misuse_test.cc",
        "model_test.cc",
        "threads_test.cc",
    ],
    deps = [
        ":fixture",
        ":internals",
        ":model",
        "//tests/support:faults",
    ],
)
