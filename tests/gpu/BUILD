load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:defs.bzl", "NEEDS_GPU_BACKEND", "one_unit", "pinmem_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

cc_library(
    name = "devices",
    srcs = [
        "devices.cc",
        "gate.cc",
    ],
    hdrs = ["devices.h"],
    target_compatible_with = NEEDS_GPU_BACKEND,
    deps = [
        "//examples:gpu",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "pools",
    srcs = ["pools.cc"],
    hdrs = ["pools.h"],
    deps = [
        ":devices",
        "//tests/pool:fixture",
    ],
)

# tools/gpu-check names the compiler: nvcc or hipcc, with its options.
config_setting(
    name = "kernels",
    define_values = {"pinmem_kernels": "1"},
)

genrule(
    name = "fill_kernel",
    srcs = [
        "fill.h",
        "fill_kernel.cu",
        "//:include/pinmem/backend.h",
        "//examples:gpu.h",
    ],
    outs = ["fill_kernel.o"],
    cmd = "$(pinmem_kernel_compiler) -I. -Iinclude -c $(location fill_kernel.cu) -o $@",
    tags = [
        "local",
        "manual",
    ],
)

cc_library(
    name = "fill",
    srcs = select({
        ":kernels": [":fill_kernel"],
        "//conditions:default": ["fill_memset.cc"],
    }),
    hdrs = ["fill.h"],
    deps = ["//examples:gpu"],
)

cc_library(
    name = "assumptions",
    srcs = ["assumptions_test.cc"],
    deps = [":devices"],
    alwayslink = True,
)

cc_library(
    name = "conformance",
    srcs = one_unit(
        name = "conformance_tests",
        srcs = [
            "capture_test.cc",
            "group_test.cc",
            "lifecycle_test.cc",
            "memory_test.cc",
            "waiting_test.cc",
        ],
    ) + ["per_thread_test.cc"],
    deps = [
        ":fill",
        ":pools",
    ],
    alwayslink = True,
)

pinmem_test(
    name = "assumptions_test",
    srcs = [],
    deps = [":assumptions"],
)

pinmem_test(
    name = "conformance_test",
    srcs = [],
    deps = [":conformance"],
)

cc_binary(
    name = "libplugin.so",
    linkshared = True,
    target_compatible_with = NEEDS_GPU_BACKEND,
    deps = ["//:pinmem"],
)

pinmem_test(
    name = "dlclose_test",
    data = [
        ":libplugin.so",
        "//:libpinmem.so.0",
    ],
    linkopts = ["-ldl"],
    deps = [":devices"],
)

pinmem_test(
    name = "no_device_test",
    tags = ["no-device"],
    deps = [
        ":devices",
        "//tests/pool:fixture",
    ],
)
