"""libFuzzer targets: ./bazelw run --config=fuzz //tests/fuzz:NAME -- -max_total_time=60"""

load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_testonly = True)

[
    cc_binary(
        name = name,
        srcs = [name + ".cc"] + glob(["*.h"]),
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = deps,
    )
    for name, deps in {
        "hello": [
            "//:core",
            "//:pinmem",
        ],
        "pool": [
            "//:pinmem",
            "//tests/pool:model",
        ],
        "registry": [
            "//tests/registry:internals",
            "//tests/registry:model",
        ],
        "size": ["//:core"],
    }.items()
]
