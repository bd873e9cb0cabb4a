load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:defs.bzl", "NEEDS_SIMULATOR", "by_backend", "one_unit", "pinmem_test")
load(":runtime.bzl", "simulated_runtime")

ENGINE = [
    "api.cc",
    "callbacks.cc",
    "calls.cc",
    "capture.cc",
    "devices.cc",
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

cc_library(
    name = "pool",
    testonly = True,
    srcs = one_unit(
        name = "pool_tests",
        srcs = [
            "budget_test.cc",
            "calls_test.cc",
            "container_test.cc",
            "faults_test.cc",
            "races_test.cc",
        ],
    ),
    linkopts = ["-Wl,--wrap=open"],
    target_compatible_with = NEEDS_SIMULATOR,
    deps = [
        "//tests/gpu:pools",
        "//tests/support:faults",
        "//tests/support:interruption",
    ],
    alwayslink = True,
)

pinmem_test(
    name = "pool_test",
    srcs = [],
    deps = [":pool"],
)

# The same tests again, as the HIP releases on either side of the default behave.
[
    pinmem_test(
        name = "hip{}_test".format(release),
        srcs = [],
        env = {"PINMEM_SIM_HIP": version},
        target_compatible_with = NEEDS_SIMULATOR + by_backend(
            cuda = ["//bazel:impossible"],
            hip = [],
            host = [],
        ),
        deps = [
            ":pool",
            "//tests/gpu:assumptions",
            "//tests/gpu:conformance",
        ],
    )
    for release, version in [
        (5, "50700000"),
        (7, "70000000"),
    ]
]
