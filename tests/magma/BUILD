load("//bazel:defs.bzl", "by_backend", "pinmem_test")

pinmem_test(
    name = "magma_test",
    deps = ["//tests/pool:fixture"] + by_backend(
        cuda = ["//tests/gpu:devices"],
        hip = ["//tests/gpu:devices"],
        host = [],
    ),
)
