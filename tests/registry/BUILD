load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:defs.bzl", "LIBRARY_OPTS", "by_backend", "one_unit", "pinmem_test")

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
    linkstatic = True,  # it uses hidden symbols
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
    size = "medium",
    srcs = one_unit(
        name = "registry_tests",
        srcs = [
            "interface_test.cc",
            "memory_test.cc",
            "misuse_test.cc",
            "model_test.cc",
            "threads_test.cc",
        ],
    ),
    deps = [
        ":fixture",
        ":internals",
        ":model",
        "//tests/support:faults",
    ],
)

cc_binary(
    name = "libearly.so",
    srcs = ["early.c"],
    copts = LIBRARY_OPTS,
    linkshared = True,
    deps = ["//:core"],
)

pinmem_test(
    name = "early_test",
    srcs = [
        "early_test.cc",
        ":libearly.so",
    ],
    deps = ["//:headers"],
)

NEEDS_CUDA = by_backend(
    cuda = [],
    hip = ["//bazel:impossible"],
    host = ["//bazel:impossible"],
)

cc_binary(
    name = "libnvtx_tool.so",
    srcs = ["nvtx_tool.cc"],
    linkshared = True,
    target_compatible_with = NEEDS_CUDA,
    deps = ["//:direct"],
)

pinmem_test(
    name = "nvtx_test",
    data = [":libnvtx_tool.so"],
    env = {"NVTX_INJECTION64_PATH": "$(rootpath :libnvtx_tool.so)"},
    target_compatible_with = NEEDS_CUDA,
    deps = [
        ":fixture",
        "//:pinmem",
    ],
)

cc_binary(
    name = "libsanitizer-collection.so",
    srcs = ["nvtx_tool.cc"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
    target_compatible_with = NEEDS_CUDA,
    deps = ["//:direct"],
)

pinmem_test(
    name = "compute_sanitizer_test",
    srcs = ["nvtx_test.cc"],
    data = [":libsanitizer-collection.so"],
    env = {"NVTX_INJECTION64_PATH": "$(rootpath :libsanitizer-collection.so)"},
    local_defines = ["AS_COMPUTE_SANITIZER"],
    target_compatible_with = NEEDS_CUDA,
    deps = [
        ":fixture",
        "//:pinmem",
    ],
)
