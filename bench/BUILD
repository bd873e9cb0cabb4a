load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//bench:__subpackages__"])

cc_library(
    name = "table",
    hdrs = ["table.h"],
    visibility = ["//:__subpackages__"],
)

cc_binary(
    name = "registry",
    srcs = glob(["lookup/*"]),
    linkopts = [
        "-lJudy",
        "-pthread",
    ],
    tags = ["manual"],
    deps = [
        ":table",
        "//:shared",
    ],
)

cc_library(
    name = "contest",
    srcs = ["contest.cc"],
    hdrs = ["contest.h"],
    linkopts = ["-lbenchmark"],
    tags = ["manual"],
    deps = [":table"],
)

[
    cc_binary(
        name = name,
        tags = ["manual"],
        deps = [
            library,
            "//bench/pool:benchmarks",
        ],
    )
    for name, library in {
        "alloc": "//:shared",
        "alloc_static": "//:pinmem",
    }.items()
]
