load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "portable_headers",
    hdrs = glob(["include/hip/**"]),
    includes = ["include"],
)

cc_library(
    name = "headers",
    defines = ["__HIP_PLATFORM_AMD__"],
    deps = [":portable_headers"],
)

cc_library(
    name = "runtime",
    linkopts = [
        "-L%{lib}",
        "-Wl,-rpath,%{lib}",
        "-lamdhip64",
    ],
    deps = [":headers"],
)
