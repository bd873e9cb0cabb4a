load("//bazel:defs.bzl", "pinmem_test")

pinmem_test(
    name = "info_test",
    data = ["//tools/info:pinmem-info"],
    linkopts = ["-ljsoncpp"],
    deps = [
        "//tests/pool:fixture",
        "//tools/info",
    ],
)
