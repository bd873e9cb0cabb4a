load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:defs.bzl", "MPI_DEPS", "NEEDS_MPI", "by_backend", "one_unit", "pinmem_test")

package(default_testonly = True)

# These fork ranks, which a GPU runtime does not survive.
ON_HOST = by_backend(
    cuda = ["//bazel:impossible"],
    hip = ["//bazel:impossible"],
    host = [],
)

cc_library(
    name = "ranks",
    hdrs = [
        "processes.h",
        "ranks.h",
    ],
    deps = [
        "//:pinmem",
        "//tests/support:status",
    ],
)

# One suite for both transports.
cc_library(
    name = "conformance",
    srcs = one_unit(
        name = "conformance_tests",
        srcs = [
            "locks_test.cc",
            "memory_test.cc",
        ],
    ),
    target_compatible_with = ON_HOST,
    deps = [":ranks"],
    alwayslink = True,
)

cc_library(
    name = "shared",
    srcs = one_unit(
        name = "shared_tests",
        srcs = [
            "join_test.cc",
            "kill_test.cc",
            "queue_test.cc",
            "ranks_shared.cc",
            "step_test.cc",
        ],
    ),
    target_compatible_with = ON_HOST,
    deps = [
        ":conformance",
        ":ranks",
        "//tests/support:faults",
        "//tests/support:trace",
    ],
    alwayslink = True,
)

# Outside the sandbox, where root can act as a second user.
pinmem_test(
    name = "shared_test",
    size = "medium",
    srcs = [],
    tags = ["no-sandbox"],
    deps = [":shared"],
)

pinmem_test(
    name = "stress_test",
    size = "medium",
    srcs = [],
    args = ["--gtest_filter=Kill.*:Size.*"],
    env = {
        "PINMEM_TEST_KILLS": "1000",
        "PINMEM_TEST_LARGE": "1",
    },
    tags = ["manual"],
    deps = [":shared"],
)

pinmem_test(
    name = "inherit_test",
    linkopts = ["-Wl,--wrap=pthread_mutex_unlock,--wrap=pthread_mutex_timedlock"],
    target_compatible_with = ON_HOST,
    deps = [":ranks"],
)

cc_library(
    name = "ranks_mpi",
    srcs = ["ranks_mpi.cc"],
    hdrs = ["ranks_mpi.h"],
    target_compatible_with = NEEDS_MPI,
    deps = [":ranks"] + MPI_DEPS,
    alwayslink = True,
)

# tools/mpi-check runs these two.
cc_binary(
    name = "mpi_suite",
    srcs = ["mpi_test.cc"],
    deps = [
        ":conformance",
        ":ranks_mpi",
    ],
)

cc_binary(
    name = "mpi_gpu_suite",
    srcs = ["mpi_gpu_test.cc"],
    deps = [
        ":ranks_mpi",
        "//tests/gpu:devices",
    ],
)
