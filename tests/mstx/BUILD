load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:defs.bzl", "C_OPTS", "one_unit", "pinmem_test")

package(default_testonly = True)

cc_library(
    name = "sample",
    srcs = ["sample.c"],
    copts = C_OPTS,
    deps = ["//:core"],
)

cc_binary(
    name = "injected",
    srcs = ["injected.c"],
    copts = C_OPTS,
    linkopts = ["-ldl"],
    deps = ["//:headers"],
)

pinmem_test(
    name = "mstx_test",
    srcs = one_unit(
        name = "mstx_tests",
        srcs = [
            "injection_test.cc",
            "marks_test.cc",
            "memory_test.cc",
        ],
    ) + ["calls.h"],
    data = [
        ":injected",
        "//:libpinmem_mstx.so",
    ],
    env = {
        "INJECTED": "$(rootpath :injected)",
        "MSTX_INJECTION_PATH": "./$(rootpath //:libpinmem_mstx.so)",
    },
    deps = [
        ":sample",
        "//tests/registry:fixture",
        "//tests/support:cancel",
        "//tests/support:faults",
        "//tests/support:trace",
    ],
)
