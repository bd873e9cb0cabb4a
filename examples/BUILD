load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:defs.bzl", "NEEDS_GPU_BACKEND")

exports_files(["gpu.h"])

cc_library(
    name = "gpu",
    hdrs = ["gpu.h"],
    target_compatible_with = NEEDS_GPU_BACKEND,
    visibility = ["//:__subpackages__"],
    deps = ["//:direct"],
)
