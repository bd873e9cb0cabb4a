load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//bazel:defs.bzl", "C_OPTS", "NEEDS_GPU_BACKEND")

exports_files(["gpu.h"])

cc_library(
    name = "gpu",
    hdrs = ["gpu.h"],
    target_compatible_with = NEEDS_GPU_BACKEND,
    visibility = ["//:__subpackages__"],
    deps = ["//:direct"],
)

cc_binary(
    name = "pipeline",
    srcs = ["pipeline.c"],
    copts = C_OPTS,
    deps = [
        ":gpu",
        "//:pinmem",
    ],
)

cc_test(
    name = "pipeline_test",
    size = "small",
    srcs = ["pipeline.c"],
    copts = C_OPTS,
    deps = [
        ":gpu",
        "//:pinmem",
    ],
)
