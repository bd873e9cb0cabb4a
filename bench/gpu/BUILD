load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//bazel:defs.bzl", "NEEDS_SIMULATOR")

DEPS = [
    "//:pinmem",
    "//bench:table",
    "//examples:gpu",
]

cc_binary(
    name = "measure",
    srcs = ["measure.cc"],
    deps = DEPS,
)

# Shows that the program works. Its figures mean nothing here.
cc_test(
    name = "measure_test",
    size = "small",
    srcs = ["measure.cc"],
    args = ["--quick"],
    target_compatible_with = NEEDS_SIMULATOR,
    deps = DEPS,
)
