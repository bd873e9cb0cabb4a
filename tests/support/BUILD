load("@rules_cc//cc:defs.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

cc_library(
    name = "status",
    deps = [
        ":unlinked_status",
        "//:core",
    ],
)

# For a test that brings its own build of the library.
cc_library(
    name = "unlinked_status",
    hdrs = ["status.h"],
    deps = [
        "//:headers",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "cancel",
    hdrs = ["cancel.h"],
)

cc_library(
    name = "faults",
    srcs = ["faults.cc"],
    hdrs = ["faults.h"],
    linkopts = ["-Wl,--wrap=" + call for call in [
        "aligned_alloc",
        "calloc",
        "malloc",
        "mlock",
        "mmap",
        "realloc",
        "strdup",
    ]],
    alwayslink = True,
)

cc_library(
    name = "interruption",
    srcs = ["interruption.cc"],
    hdrs = ["interruption.h"],
    linkopts = ["-Wl,--wrap=" + call for call in [
        "free",
        "pthread_cond_wait",
        "pthread_mutex_lock",
        "pthread_mutex_unlock",
        "sched_yield",
    ]],
    alwayslink = True,
)

cc_library(
    name = "trace",
    hdrs = ["trace.h"],
    linkopts = ["-ljsoncpp"],
    deps = ["@googletest//:gtest"],
)
