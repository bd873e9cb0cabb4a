load("//bazel:defs.bzl", "one_unit", "pinmem_test")

pinmem_test(
    name = "os_test",
    srcs = one_unit(
        name = "os_tests",
        srcs = glob(["*_test.cc"]),
    ),
    deps = [
        "//:core",
        "//tests/support:faults",
        "//tests/support:status",
        "//tests/support:trace",
    ],
)
