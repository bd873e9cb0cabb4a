load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:defs.bzl", "pinmem_test")

cc_library(
    name = "model",
    testonly = True,
    srcs = ["model.cc"],
    hdrs = ["model.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = ["//:core"],
)

pinmem_test(
    name = "registry_test",
    srcs = glob([
        "*_test.cc",
    ]),
    deps = [
        ":model",
        "//:core",
        "//tests/support:faults",
        "//tests/support:status",
    ],
)
