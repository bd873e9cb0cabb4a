load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:defs.bzl", "pinmem_test")

package(default_testonly = True)

cc_library(
    name = "fixture",
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:pinmem",
        "//tests/support:status",
    ],
)

# The promises of the public interface that hold on every backend.
cc_library(
    name = "conformance",
    srcs = [
        "blocks_test.cc",
        "limits_test.cc",
        "model_test.cc",
        "pins_test.cc",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [":fixture"],
    alwayslink = True,
)

pinmem_test(
    name = "pool_test",
    srcs = ["faults_test.cc"],
    deps = [
        ":conformance",
        ":fixture",
        "//tests/support:faults",
    ],
)
