load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bench:__subpackages__"])

cc_library(
    name = "table",
    hdrs = ["table.h"],
    visibility = ["//:__subpackages__"],
)
