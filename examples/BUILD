load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//bazel:defs.bzl", "C_OPTS", "MPI_DEPS", "NEEDS_GPU_BACKEND", "NEEDS_MPI", "by_backend")

exports_files(["gpu.h"])

cc_library(
    name = "gpu",
    hdrs = ["gpu.h"],
    target_compatible_with = NEEDS_GPU_BACKEND,
    visibility = ["//:__subpackages__"],
    deps = ["//:direct"],
)

DEMO_DEPS = ["//:pinmem"] + by_backend(
    cuda = [":gpu"],
    hip = [":gpu"],
    host = [],
)

cc_binary(
    name = "demo",
    srcs = ["demo.c"],
    copts = C_OPTS + ["-O2"],
    visibility = ["//visibility:public"],
    deps = DEMO_DEPS,
)

cc_test(
    name = "demo_test",
    size = "small",
    srcs = ["demo.c"],
    copts = C_OPTS,
    deps = DEMO_DEPS,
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

cc_binary(
    name = "mp2",
    srcs = ["mp2.c"],
    copts = C_OPTS,
    linkopts = ["-lm"],
    deps = ["//:pinmem"],
)

cc_test(
    name = "mp2_test",
    size = "small",
    srcs = ["mp2.c"],
    args = ["3"],
    copts = C_OPTS,
    linkopts = ["-lm"],
    deps = ["//:pinmem"],
)

cc_binary(
    name = "mp2_mpi",
    srcs = ["mp2.c"],
    copts = C_OPTS,
    linkopts = ["-lm"],
    local_defines = ["WITH_MPI"],
    target_compatible_with = NEEDS_MPI,
    deps = MPI_DEPS,
)
