# shellcheck shell=bash
# Installs what a build needs, where it may. Sourced by bazelw, CI and the other tools.

pinmem_cache=${PINMEM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pinmem}

die() {
    echo "pinmem: $*" >&2
    exit 1
}

# Prints the conda-family installer on PATH, if there is one.
conda_installer() {
    command -v micromamba || command -v mamba || command -v conda
}

# provide_conda NAME ARGUMENT...: makes $pinmem_cache/NAME hold these conda-forge packages.
provide_conda() {
    local prefix=$pinmem_cache/$1 installer
    shift
    mkdir -p "$pinmem_cache"
    (
        flock 9
        [[ -f $prefix/.complete && $(<"$prefix/.complete") == "$*" ]] && exit 0
        installer=$(conda_installer) || die "this needs $* from conda-forge: install micromamba, mamba or conda"
        echo "pinmem: installing $* into $prefix" >&2
        rm -rf "$prefix"
        "$installer" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 ||
            die "could not install $* from conda-forge"
        echo "$*" >"$prefix/.complete"
    ) 9>"$prefix.lock" || exit 1
}

# use_cuda_runtime VERSION: installs that CUDA's headers and runtime, a few megabytes, and points CUDA_PATH at them.
use_cuda_runtime() {
    local platform=linux-64 target=x86_64-linux
    [[ $(uname -m) == aarch64 ]] && platform=linux-aarch64 target=sbsa-linux
    provide_conda "cuda$1" "cuda-version=$1" cuda-cudart-dev "cuda-crt-dev_$platform" cuda-profiler-api
    export CUDA_PATH=$pinmem_cache/cuda$1/targets/$target
}

# Whether a command, a header (NAME.h) or an absolute path is there.
have() {
    case $1 in
    /*) [[ -e $1 ]] ;;
    *.h) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ - &>/dev/null ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

# provide_system NEED...: each NEED is "what:Debian package[:Fedora package]", where `have what` tests for it.
provide_system() {
    local need what debian fedora packages=() install
    for need; do
        IFS=: read -r what debian fedora <<<"$need"
        have "$what" && continue
        if have dnf; then packages+=("${fedora:-$debian}"); else packages+=("$debian"); fi
    done
    ((${#packages[@]})) || return 0
    if have dnf; then
        install="dnf install -y ${packages[*]}"
    elif have apt-get; then
        install="apt-get update -q && apt-get install -q -y --no-install-recommends ${packages[*]}"
    else
        die "install your system's equivalent of these Debian packages, then try again: ${packages[*]}"
    fi
    local as_root=(env DEBIAN_FRONTEND=noninteractive sh -c "$install")
    if ((EUID != 0)); then
        sudo -n true &>/dev/null || die "some packages are missing. Run this, then try again: sudo sh -c '$install'"
        as_root=(sudo -n "${as_root[@]}")
    fi
    echo "pinmem: installing ${packages[*]}" >&2
    "${as_root[@]}" >&2 || die "could not install the packages. Run this as root, then try again: $install"
}
