load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:defs.bzl", "NEEDS_GPU_BACKEND", "pinmem_test")

package(default_testonly = True)

cc_library(
    name = "devices",
    srcs = ["devices.cc"] + select({
        "//bazel:simulated": ["gate_simulated.cc"],
        "//conditions:default": ["gate_callback.cc"],
    }),
    hdrs = ["devices.h"],
    target_compatible_with = NEEDS_GPU_BACKEND,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//examples:gpu",
        "@googletest//:gtest",
    ],
)

pinmem_test(
    name = "assumptions_test",
    deps = [":devices"],
)
