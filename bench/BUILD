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
