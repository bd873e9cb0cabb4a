"""The SDKs that pinmem can build against, for WORKSPACE and for bzlmod."""

load(":mpi.bzl", "mpi_sdk")
load(":sdk.bzl", "sdk")

# buildifier: disable=unnamed-macro
def pinmem_repositories():
    """Declares the SDK repositories. A host build evaluates none of them."""
    sdk(
        name = "pinmem_cuda",
        build_file = Label("//bazel:cuda.BUILD"),
        header = "cuda_runtime_api.h",
        library = "libcudart_static.a",
        roots = ["/usr/local/cuda", "/opt/cuda"],
        variable = "CUDA_PATH",
    )
    sdk(
        name = "pinmem_hip",
        build_file = Label("//bazel:hip.BUILD"),
        header = "hip/hip_runtime_api.h",
        library = "libamdhip64.so",
        roots = ["/opt/rocm", "/usr"],
        subfolders = ["hip"],
        variable = "ROCM_PATH",
    )
    mpi_sdk(name = "pinmem_mpi")
    sdk(
        name = "pinmem_peers",
        build_file = Label("//bazel:peers.BUILD"),
        header = "ATen/core/CachingHostAllocator.h",
        library = "libc10.so",
        roots = ["/usr"],
        variable = "PINMEM_PEERS",
    )

sdks = module_extension(implementation = lambda _ctx: pinmem_repositories())
