load("@rules_cc//cc:defs.bzl", "cc_binary")

genrule(
    name = "fortran",
    srcs = [
        "loops.f90",
        "//:vendored/pinmem.f90",
    ],
    outs = [
        "loops.o",
        "pinmem.o",
    ],
    cmd = "compile='gfortran -O3 -fPIC -fno-plt -c' && " +
          "$$compile $(location //:vendored/pinmem.f90) -J$(RULEDIR) -o $(location pinmem.o) && " +
          "$$compile $(location loops.f90) -I$(RULEDIR) -o $(location loops.o)",
    tags = ["manual"],
)

# In a shared object, where a vendored copy is at its slowest.
cc_binary(
    name = "libvendored.so",
    srcs = [
        "loop.h",
        "vendored.cc",
    ],
    linkshared = True,
    tags = ["manual"],
    deps = ["//:vendored"],
)

cc_binary(
    name = "interfaces",
    srcs = [
        "libvendored.so",
        "loop.h",
        "main.cc",
        ":fortran",
        "//:libpinmem_magma.so.0",
    ],
    linkopts = ["-lgfortran"],
    tags = ["manual"],
    visibility = ["//bench:__pkg__"],
    deps = [
        "//:shared",
        "//bench:table",
    ],
)
