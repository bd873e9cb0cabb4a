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

conda_platform=linux-64 cuda_target=x86_64-linux
[[ $(uname -m) == aarch64 ]] && conda_platform=linux-aarch64 cuda_target=sbsa-linux

# use_cuda_runtime VERSION: installs that CUDA's headers and runtime, a few megabytes, and points CUDA_PATH at them.
use_cuda_runtime() {
    provide_conda "cuda$1" "cuda-version=$1" cuda-cudart-dev "cuda-crt-dev_$conda_platform" cuda-profiler-api \
        cuda-nvtx-dev
    export CUDA_PATH=$pinmem_cache/cuda$1/targets/$cuda_target
}

# use_cuda_toolkit VERSION: sets CUDA_PATH and puts nvcc on PATH. The machine's own toolkit serves if it has that
# major release, or if VERSION is empty.
use_cuda_toolkit() {
    local wanted=$1 root=${CUDA_PATH:-/usr/local/cuda}
    if [[ -x $root/bin/nvcc && $("$root/bin/nvcc" --version) == *"release ${wanted%.*}"* ]]; then
        export CUDA_PATH=$root PATH=$root/bin:$PATH
    else
        root=$pinmem_cache/nvcc${wanted:=13.2}
        provide_conda "${root##*/}" "cuda-version=$wanted" cuda-nvcc-impl cuda-profiler-api cuda-nvtx-dev
        export CUDA_PATH=$root/targets/$cuda_target PATH=$root/bin:$PATH
    fi
}

# use_magma_headers: installs them into $pinmem_cache/magma, and sets `cublas` to a root with the cuBLAS and cuSPARSE that
# they include. CUDA_PATH must be set.
use_magma_headers() {
    provide_conda magma --no-deps magma=2.9.0
    cublas=$CUDA_PATH
    [[ -f $cublas/include/cusparse_v2.h ]] && return
    provide_conda cublas cuda-version=13.0 libcublas-dev libcusparse-dev
    cublas=$pinmem_cache/cublas/targets/$cuda_target
}

# use_hip_toolkit: puts hipcc on PATH. Without ROCm, the distribution's packages serve.
use_hip_toolkit() {
    if [[ ${ROCM_PATH:-/usr} != /usr || -d /opt/rocm ]]; then
        export ROCM_PATH=${ROCM_PATH:-/opt/rocm}
        export PATH=$ROCM_PATH/bin:$PATH
    else
        provide_system hip/hip_version.h:libamdhip64-dev:rocm-hip-devel hipcc:hipcc
    fi
}

# Installs clang with its sanitizers' and libFuzzer's runtimes.
provide_clang() {
    provide_system clang-22:clang-22:clang
    provide_system "$(clang-22 -print-resource-dir)/include/sanitizer/asan_interface.h:libclang-rt-22-dev:compiler-rt"
}

# have_gpu cuda|hip: whether that vendor's driver offers a device. /dev/dxg is WSL's.
have_gpu() {
    if [[ $1 == hip ]]; then [[ -e /dev/kfd ]]; else [[ -e /dev/nvidiactl || -e /dev/dxg ]]; fi
}

# Installs PyTorch's and Thrust's allocators for the benchmarks, and points PINMEM_PEERS at them.
use_peer_allocators() {
    provide_conda peers --no-deps 'libtorch=2.14.*=cpu_mkl*' libstdcxx libgcc fmt cccl=3.2.0
    provide_conda peers/include/cccl-3.0 --no-deps 'cccl=3.0.*'
    export PINMEM_PEERS=$pinmem_cache/peers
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
    mkdir -p "$pinmem_cache"
    (flock 9 && install_missing "$@" 9>&-) 9>"$pinmem_cache/system.lock" || exit 1
}

install_missing() {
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
