load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "torch",
    srcs = [
        "allocators.h",
        "torch.cc",
    ],
    tags = ["manual"],
    deps = [
        "//:direct",
        "@pinmem_peers//:torch",
    ],
    alwayslink = True,
)

[
    cc_library(
        name = "thrust" + version,
        srcs = [
            "allocators.h",
            "thrust.cc",
        ],
        implementation_deps = ["@pinmem_peers//:thrust" + version],
        local_defines = ["MAKE_THRUST=MakeThrust" + version],
        tags = ["manual"],
        deps = ["//:direct"],
        alwayslink = True,
    )
    for version in [
        "30",
        "32",
    ]
]

# Everything but the library itself, which //bench:alloc and //bench:alloc_static each add.
cc_library(
    name = "benchmarks",
    srcs = [
        "allocators.cc",
        "allocators.h",
        "calls.cc",
        "churn.cc",
        "churn.h",
        "footprint.cc",
        "main.cc",
        "streams.cc",
        "threads.cc",
    ],
    implementation_deps = [
        ":thrust30",
        ":thrust32",
        ":torch",
    ],
    local_defines = select({
        "//bazel:simulated": ["PINMEM_BENCH_SIMULATED"],
        "//conditions:default": [],
    }),
    tags = ["manual"],
    visibility = ["//bench:__pkg__"],
    deps = [
        "//:direct",
        "//bench:contest",
    ] + select({
        "//bazel:simulated": ["//examples:gpu"],
        "//conditions:default": [],
    }),
    alwayslink = True,
)
