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

cc_library(
    name = "ranks",
    hdrs = ["ranks.h"],
    tags = ["manual"],
    deps = [
        ":table",
        "//bazel:mpi_runtime",
    ],
)

cc_binary(
    name = "grp",
    srcs = ["grp.cc"],
    copts = [
        "-O3",
        "-isystem/usr/include/sc",
    ],
    linkopts = ["-lSC" + part for part in "group misc ref class state keyval".split(" ")],
    tags = ["manual"],
    deps = [
        ":ranks",
        "//:shared",
    ],
)

cc_binary(
    name = "grp_mpi",
    srcs = ["grp_mpi.cc"],
    copts = ["-O3"],
    linkopts = [
        "-lga-openmpi",
        "-larmci-openmpi",
        "-lscalapack-openmpi",
        "-llapack",
        "-lblas",
        "-l:libgfortran.so.5",
    ],
    tags = ["manual"],
    deps = [
        ":ranks",
        "//:mpi",
    ],
)

alias(
    name = "interfaces",
    actual = "//bench/interfaces",
    tags = ["manual"],
)
