"""Finds an SDK that is installed on this machine. Bazel evaluates the rule only for a build that uses the SDK."""

def _first_existing(ctx, root, folders, name):
    for folder in folders:
        if ctx.path("/".join([root, folder, name])).exists:
            return ctx.path(root + "/" + folder)
    return None

def _sdk_impl(ctx):
    chosen = ctx.os.environ.get(ctx.attr.variable)
    roots = [chosen] if chosen else ctx.attr.roots
    for root in roots:
        include = _first_existing(ctx, root, ctx.attr.include_dirs, ctx.attr.header)
        lib = _first_existing(ctx, root, ctx.attr.lib_dirs, ctx.attr.library)
        if not include or not lib:
            continue
        if ctx.attr.subfolders:
            for subfolder in ctx.attr.subfolders:
                ctx.symlink(include.get_child(subfolder), "include/" + subfolder)
        else:
            ctx.symlink(include, "include")
        ctx.template("BUILD", ctx.attr.build_file, {"%{lib}": str(lib)}, executable = False)
        return
    fail("found no {} and {} under {}; set {} to where they are installed".format(
        ctx.attr.header,
        ctx.attr.library,
        " or ".join(roots),
        ctx.attr.variable,
    ))

sdk = repository_rule(
    implementation = _sdk_impl,
    environ = ["CUDA_PATH", "PINMEM_PEERS", "ROCM_PATH"],
    attrs = {
        "build_file": attr.label(doc = "The BUILD file. It sees include/, and %{lib} stands for the library's folder."),
        "header": attr.string(doc = "A header that identifies the include folder."),
        "include_dirs": attr.string_list(default = ["include"]),
        "lib_dirs": attr.string_list(default = ["lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"]),
        "library": attr.string(doc = "A file that identifies the library folder."),
        "roots": attr.string_list(doc = "The usual places, tried in order when the variable is not set."),
        "subfolders": attr.string_list(doc = "Expose only these, for an SDK that may share /usr/include."),
        "variable": attr.string(doc = "The environment variable that names the root. It must be in `environ`."),
    },
)
