"""Builds the simulator behind one vendor's headers."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:defs.bzl", "one_unit")

def simulated_runtime(name, srcs, headers):
    """Defines `name`, a stand-in for a vendor's runtime.

    It is a shared library as the real one is, so a program and the libraries that it loads all see the same devices.

    Args:
      name: cuda or hip.
      srcs: the engine and the vendor's functions.
      headers: the vendor's headers.
    """
    library = "libpinmem_sim_{}.so".format(name)
    cc_binary(
        name = library,
        srcs = one_unit(name = name + "_engine", srcs = srcs) + ["api.h", "engine.h", "sim.h", "//examples:gpu.h"],
        copts = ["-fvisibility=hidden"],
        linkopts = ["-pthread", "-Wl,-soname," + library, "-Wl,-z,nodelete"],
        linkshared = True,
        local_defines = ["PINMEM_BACKEND_" + name.upper()],
        tags = ["manual"],
        deps = [headers, "//:headers"],
    )
    cc_library(
        name = name,
        srcs = [library],
        hdrs = ["sim.h"],
        defines = ["PINMEM_SIMULATED"],
        tags = ["manual"],
        visibility = ["//visibility:public"],
        deps = [headers, "//:headers"],
    )
