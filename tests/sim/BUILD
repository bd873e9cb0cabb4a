load("//bazel:defs.bzl", "NEEDS_SIMULATOR", "pinmem_test")
load(":runtime.bzl", "simulated_runtime")

ENGINE = [
    "api.cc",
    "api.h",
    "calls.cc",
    "capture.cc",
    "devices.cc",
    "engine.h",
    "events.cc",
    "memory.cc",
    "streams.cc",
]

simulated_runtime(
    name = "cuda",
    srcs = ENGINE + ["cuda.cc"],
    headers = "@pinmem_cuda//:headers",
)

simulated_runtime(
    name = "hip",
    srcs = ENGINE + ["hip.cc"],
    headers = "@pinmem_hip//:headers",
)

pinmem_test(
    name = "rules_test",
    target_compatible_with = NEEDS_SIMULATOR,
    deps = ["//tests/gpu:devices"],
)
