load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

config_setting(
    name = "cuda",
    define_values = {"pinmem_backend": "cuda"},
)

config_setting(
    name = "hip",
    define_values = {"pinmem_backend": "hip"},
)

config_setting(
    name = "simulated",
    define_values = {"pinmem_simulated": "1"},
)

config_setting(
    name = "mpi",
    define_values = {"pinmem_mpi": "1"},
)

# No platform has this value, so a target that asks for it is left out of //....
constraint_setting(name = "possibility")

constraint_value(
    name = "impossible",
    constraint_setting = ":possibility",
)

# The vendor's headers and runtime. Point these at a cc_library of your own to use a hermetic SDK.
label_flag(
    name = "cuda_runtime",
    build_setting_default = "@pinmem_cuda//:runtime",
    tags = ["manual"],
)

label_flag(
    name = "hip_runtime",
    build_setting_default = "@pinmem_hip//:runtime",
    tags = ["manual"],
)

label_flag(
    name = "mpi_runtime",
    build_setting_default = "@pinmem_mpi//:mpi",
    tags = ["manual"],
)

# HIP's headers over the CUDA runtime, for --config=hip_nvidia.
cc_library(
    name = "hip_on_nvidia",
    defines = ["__HIP_PLATFORM_NVIDIA__"],
    tags = ["manual"],
    deps = [
        ":cuda_runtime",
        "@pinmem_hip//:portable_headers",
    ],
)
