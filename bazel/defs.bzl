"""What pinmem's BUILD files share."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

# For every C file. The warnings become errors in CI only, so that a newer compiler cannot break a user's build.
C_OPTS = ["-std=c23", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion"]

LIBRARY_OPTS = C_OPTS + ["-D_GNU_SOURCE", "-fvisibility=hidden"]

def by_backend(host, cuda, hip):
    """A select() on the backend that --config chose."""
    return select({
        Label("//bazel:cuda"): cuda,
        Label("//bazel:hip"): hip,
        "//conditions:default": host,
    })

# Values for target_compatible_with: a CUDA or HIP build, and one on a simulated runtime.
NEEDS_GPU_BACKEND = by_backend(host = [Label("//bazel:impossible")], cuda = [], hip = [])

NEEDS_SIMULATOR = select({
    Label("//bazel:simulated"): [],
    "//conditions:default": [Label("//bazel:impossible")],
})

NEEDS_MPI = select({
    Label("//bazel:mpi"): [],
    "//conditions:default": [Label("//bazel:impossible")],
})

# For deps, beside NEEDS_MPI. Without --config=mpi it names nothing, so that //... does not look for MPI.
MPI_DEPS = select({
    Label("//bazel:mpi"): [Label("//:mpi")],
    "//conditions:default": [],
})

def pinmem_backend(name, srcs, runtime = None):
    """Defines the library `name` for one backend, and `name`_headers, which is all that <pinmem/direct.h> needs.

    Args:
      name: host, cuda or hip.
      srcs: the sources that depend on the backend.
      runtime: the vendor's runtime.
    """
    tags = ["manual"] if runtime else []  # //... must build with no SDK
    cc_library(
        name = name + "_headers",
        defines = ["PINMEM_BACKEND_" + name.upper()],
        tags = tags,
        deps = [":headers"] + ([runtime] if runtime else []),
    )
    cc_library(
        name = name,
        srcs = srcs,
        copts = LIBRARY_OPTS,
        tags = tags,
        deps = [":core", name + "_headers"],
        alwayslink = True,
    )

def one_unit(name, srcs):
    """Joins C++ files into one source, since GoogleTest's and the standard headers take longer to compile than a test.

    Args:
      name: for the joined file. --config=plain_tests knows tests by a name that ends in _tests.
      srcs: the files. Their local names must differ.

    Returns:
      A value for srcs.
    """
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [name + ".cc"],
        cmd = """awk 'FNR == 1 { printf "#line 1 \\"%s\\"\\n", FILENAME } 1' $(SRCS) >$@""",
        tags = ["manual"],
    )
    return [name + ".cc"]

def pinmem_test(name, deps, srcs = None, size = "small", env = {}, **kwargs):
    """A GoogleTest program, built from `name`.cc unless srcs says otherwise.

    Under a sanitizer the pool would turn off its caches and hold back freed blocks. Unless `env` says otherwise it is
    told not to, so that the sanitizer sees the paths that users run.
    """
    cc_test(
        name = name,
        env = {"PINMEM_CHECKERS": "off"} | env,
        size = size,
        srcs = [name + ".cc"] if srcs == None else srcs,
        deps = deps + ["@googletest//:gtest_main"],
        **kwargs
    )
