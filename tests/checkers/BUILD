load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:defs.bzl", "C_OPTS", "pinmem_test")

# These need Valgrind, and a library that no sanitizer has touched, so they are not part of //....

[
    cc_binary(
        name = name,
        srcs = ["probe.c"],
        copts = C_OPTS + options,
        linkopts = options,
        tags = ["manual"],
        deps = ["//:shared"],
    )
    for name, options in {
        "asan_probe": ["-fsanitize=address"],
        "plain_probe": [],
    }.items()
]

pinmem_test(
    name = "checkers_test",
    data = [
        ":asan_probe",
        ":plain_probe",
    ],
    tags = ["manual"],
    deps = [],
)
