"""Finds MPI by asking its compiler wrapper, which Open MPI, MPICH and their derivatives all answer."""

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "mpi",
    hdrs = glob(["include/*"]),
    defines = ["MPICH_SKIP_MPICXX", "OMPI_SKIP_MPICXX"],
    includes = ["include"],
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)
"""

def _mpi_sdk_impl(ctx):
    home = ctx.os.environ.get("MPI_HOME")
    wrapper = ctx.os.environ.get("MPICC") or (home + "/bin/mpicc" if home else "mpicc")
    shown = ctx.execute([wrapper, "-show"])
    words = shown.stdout.strip().split(" ")
    folders = [word[2:] for word in words if word.startswith("-I")] + ["/usr/include"]
    folders = [folder for folder in folders if ctx.path(folder + "/mpi.h").exists]
    if shown.return_code or not folders:
        fail("`{} -show` did not find mpi.h; set MPI_HOME to where MPI is installed, or MPICC to its mpicc".format(wrapper))
    for header in ctx.path(folders[0]).readdir():
        if header.basename.startswith("mpi") and header.basename.endswith(".h"):
            ctx.symlink(header, "include/" + header.basename)
    linkopts = [word for word in words if word.startswith(("-L", "-l", "-pthread"))]
    linkopts += ["-Wl,-rpath," + word[2:] for word in words if word.startswith("-L")]
    ctx.file("BUILD", _BUILD.format(linkopts = linkopts), executable = False)

mpi_sdk = repository_rule(
    implementation = _mpi_sdk_impl,
    environ = ["MPICC", "MPI_HOME"],
)
