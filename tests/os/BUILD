load("//bazel:defs.bzl", "pinmem_test")

pinmem_test(
    name = "os_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//:core",
        "//tests/support:faults",
        "//tests/support:status",
        "//tests/support:trace",
    ],
)
