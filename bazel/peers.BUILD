load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "torch",
    hdrs = glob([
        "include/ATen/core/CachingHostAllocator.*",
        "include/c10/**",
        "include/fmt/**",
        "include/torch/headeronly/**",
    ]),
    includes = ["include"],
    linkopts = [
        "-L%{lib}",  # its libstdc++ too, which may be newer than the system's
        "-Wl,-rpath,%{lib}",
        "-lc10",
    ],
)

[
    cc_library(
        name = name,
        hdrs = glob([folder + "/**"]),
        defines = ["THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP"],
        includes = [folder],
    )
    for name, folder in {
        "thrust30": "include/cccl-3.0/include",
        "thrust32": "include/cccl",
    }.items()
]
