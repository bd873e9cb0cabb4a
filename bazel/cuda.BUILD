load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob([
        "include/*.h",
        "include/*.hpp",
        "include/crt/**",
    ]) + glob(
        ["include/nvtx3/**"],
        allow_empty = True,
    ),
    includes = ["include"],
)

cc_library(
    name = "runtime",
    linkopts = [
        "-L%{lib}",
        "-Wl,-rpath,%{lib}",
        "-lcudart",
    ],
    deps = [":headers"],
)
