load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:defs.bzl", "C_OPTS", "LIBRARY_OPTS", "by_backend", "pinmem_backend")

package(default_visibility = ["//visibility:public"])

# The library, for the backend that --config chose.
alias(
    name = "pinmem",
    actual = by_backend(
        cuda = ":cuda",
        hip = ":hip",
        host = ":host",
    ),
)

alias(
    name = "demo",
    actual = "//examples:demo",
)

# The library, as a shared one.
cc_library(
    name = "shared",
    srcs = [":libpinmem.so.0"],
    deps = [":direct"],
)

cc_binary(
    name = "libpinmem.so.0",
    additional_linker_inputs = ["src/pinmem.map"],
    linkopts = [
        "-Wl,-soname,libpinmem.so.0",
        "-Wl,--version-script=$(location src/pinmem.map)",
        "-Wl,-Bsymbolic-functions",
        "-Wl,-z,nodelete",  # blocks and threads' caches outlive a dlclose
    ],
    linkshared = True,
    deps = [":pinmem"],
)

alias(
    name = "libpinmem.so",
    actual = ":libpinmem.so.0",
)

# <pinmem/direct.h> alone: no library is linked.
alias(
    name = "direct",
    actual = by_backend(
        cuda = ":cuda_headers",
        hip = ":hip_headers",
        host = ":host_headers",
    ),
)

cc_library(
    name = "headers",
    hdrs = glob(["include/pinmem/**"]),
    includes = ["include"],
    visibility = ["//:__subpackages__"],
)

# The parts that need no backend.
cc_library(
    name = "core",
    srcs = glob(
        [
            "src/compat/mstx*.c",
            "src/os/*.c",
            "src/registry/*.c",
        ],
        allow_empty = True,
    ),
    hdrs = glob(["src/**/*.h"]),
    copts = LIBRARY_OPTS,
    linkopts = ["-pthread"],
    visibility = ["//:__subpackages__"],
    deps = [":headers"],
    alwayslink = True,
)

BACKEND_SRCS = glob(
    [
        "src/grp/*.c",
        "src/pool/*.c",
    ],
) + ["src/compat/fortran.c"]

pinmem_backend(
    name = "host",
    srcs = BACKEND_SRCS,
)

pinmem_backend(
    name = "cuda",
    srcs = BACKEND_SRCS,
    runtime = "//bazel:cuda_runtime",
)

pinmem_backend(
    name = "hip",
    srcs = BACKEND_SRCS,
    runtime = "//bazel:hip_runtime",
)

# <pinmem/grp_mpi.h>, with the library for the backend that --config chose.
cc_library(
    name = "mpi",
    srcs = glob(["src/grp/mpi/*.c"]),
    copts = LIBRARY_OPTS,
    tags = ["manual"],
    deps = [
        ":core",
        ":pinmem",
        "//bazel:mpi_runtime",
    ],
)

# For MSTX_INJECTION_PATH. It holds the whole host library, for the report at exit.
cc_binary(
    name = "libpinmem_mstx.so",
    srcs = ["src/compat/inject_mstx.c"],
    additional_linker_inputs = ["src/compat/inject_mstx.map"],
    copts = LIBRARY_OPTS,
    linkopts = [
        "-Wl,-soname,libpinmem_mstx.so.0",
        "-Wl,--version-script=$(location src/compat/inject_mstx.map)",
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = [":host"],
)

# For LD_PRELOAD over MAGMA. It finds libpinmem.so.0 in its own folder.
cc_binary(
    name = "libpinmem_magma.so.0",
    srcs = [
        "src/compat/preload_magma.c",
        "src/os/callsite.h",
    ],
    additional_linker_inputs = ["src/compat/preload_magma.map"],
    copts = LIBRARY_OPTS + ["-fno-plt"],
    linkopts = [
        "-Wl,-soname,libpinmem_magma.so.0",
        "-Wl,--version-script=$(location src/compat/preload_magma.map)",
        "-Wl,-rpath,$$ORIGIN",
        "-ldl",
    ],
    linkshared = True,
    deps = [":shared"],
)

alias(
    name = "libpinmem_magma.so",
    actual = ":libpinmem_magma.so.0",
)

alias(
    name = "pinmem-info",
    actual = "//tools/info:pinmem-info",
)

# What tools/amalgamate writes, for the tests and benchmarks of a vendored copy.
VENDORED_HEADERS = [header.replace("include/", "vendored/") for header in glob(["include/pinmem/**"])]

genrule(
    name = "amalgamate",
    srcs = glob([
        "bindings/**",
        "include/pinmem/**",
        "src/**",
    ]) + ["tools/amalgamate"],
    outs = VENDORED_HEADERS + [
        "vendored/pinmem.c",
        "vendored/pinmem.f90",
    ],
    cmd = "rm -rf $(RULEDIR)/vendored && $(location tools/amalgamate) $(RULEDIR)/vendored",
    visibility = ["//:__subpackages__"],
)

cc_library(
    name = "vendored",
    srcs = ["vendored/pinmem.c"],
    hdrs = VENDORED_HEADERS,
    copts = C_OPTS,
    includes = ["vendored"],
    linkopts = ["-pthread"],
    linkstatic = True,
    visibility = ["//:__subpackages__"],
    deps = [":direct"],
    alwayslink = True,
)
