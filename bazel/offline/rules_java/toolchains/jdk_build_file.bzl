"""Bazel 7 loads this name in every workspace."""

JDK_BUILD_TEMPLATE = ""
