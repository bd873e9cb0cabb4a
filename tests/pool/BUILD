load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:defs.bzl", "by_backend", "one_unit", "pinmem_test")

package(default_testonly = True)

cc_library(
    name = "fixture",
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":unlinked_fixture",
        "//:pinmem",
    ],
)

# For a test that brings its own build of the library.
cc_library(
    name = "unlinked_fixture",
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:direct",
        "//tests/support:unlinked_status",
    ],
)

cc_library(
    name = "model",
    srcs = ["model.cc"],
    hdrs = ["model.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [":unlinked_fixture"],
)

# The promises of the public interface that hold on every backend.
cc_library(
    name = "conformance",
    srcs = one_unit(
        name = "conformance_tests",
        srcs = [
            "blocks_test.cc",
            "limits_test.cc",
            "model_test.cc",
            "pins_test.cc",
            "typed_test.cc",
        ],
    ),
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":model",
        ":unlinked_fixture",
    ],
    alwayslink = True,
)

pinmem_test(
    name = "pool_test",
    srcs = one_unit(
        name = "pool_tests",
        srcs = [
            "faults_test.cc",
            "races_test.cc",
            "watch_test.cc",
        ],
    ),
    deps = [
        ":conformance",
        ":fixture",
        "//tests/support:cancel",
        "//tests/support:faults",
        "//tests/support:interruption",
        "//tests/support:trace",
    ],
)

pinmem_test(
    name = "large_pages_test",
    linkopts = ["-Wl,--wrap=sysconf,--wrap=mmap"],
    target_compatible_with = by_backend(
        cuda = ["//bazel:impossible"],
        hip = ["//bazel:impossible"],
        host = [],
    ),
    deps = [
        ":fixture",
        ":model",
    ],
)
