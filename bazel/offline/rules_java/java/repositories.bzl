"""Bazel 7 calls these in every workspace. pinmem has no Java, so they fetch nothing."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
