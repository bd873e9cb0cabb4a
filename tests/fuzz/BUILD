"""libFuzzer targets: ./bazelw run --config=fuzz //tests/fuzz:NAME -- -max_total_time=60"""

load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_testonly = True)

cc_binary(
    name = "registry",
    srcs = ["registry.cc"],
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [
        "//tests/registry:internals",
        "//tests/registry:model",
    ],
)

cc_binary(
    name = "hello",
    srcs = ["hello.cc"],
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [
        "//:core",
        "//:pinmem",
    ],
)
