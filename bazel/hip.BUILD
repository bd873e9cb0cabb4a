load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob(["include/hip/**"]),
    defines = ["__HIP_PLATFORM_AMD__"],
    includes = ["include"],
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
