"""Bazel 7 calls this in every workspace. pinmem has no Java, so it looks for no JDK."""

def local_java_repository(**_kwargs):
    pass
