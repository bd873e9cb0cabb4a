# shellcheck shell=bash disable=SC2154,SC2046
# tools/adopt-check's checks of the tarball, the installed tree, and the consumers of each.

# installs BACKEND OPTION...: from the tarball, into a folder that is then moved to $scratch/BACKEND.
installs() {
    tar -xzf "$scratch/pinmem.tar.gz"
    cmake -S pinmem -B build -DPINMEM_BACKEND="$1" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_C_FLAGS="${warnings[*]}" "${@:2}"
    grep -x CMAKE_BUILD_TYPE:STRING=Release build/CMakeCache.txt
    cmake --build build -j 2
    cmake --install build --prefix first
    rm -r pinmem build
    mv first "$scratch/$1"
    test -f "$scratch/$1/include/pinmem/backends/memory.h"
}

refuses_an_unknown_backend() {
    says 'use auto, host, cuda or hip' fails cmake -S "$source" -B build -DPINMEM_BACKEND=opencl
}

exports() {
    nm -D --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

libraries_have_sonames_and_export_the_public_names() {
    local lib=$scratch/host/lib name
    for name in libpinmem{,_mpi,_magma,_mstx}.so; do
        says "soname: [$name.0]" readelf -d "$lib/$name"
        says NODELETE readelf -d "$lib/$name"
        fails says 'undefined symbol' ldd -r "$lib/$name"
    done
    says pinmem_malloc@@PINMEM_0 nm -D "$lib/libpinmem.so"
    says _sized@@PINMEM_0 nm -D --defined-only "$lib/libpinmem_mpi.so"
    diff <(printf '%s\n' magma_free_pinned_internal magma_malloc_pinned) <(exports "$lib/libpinmem_magma.so")
    diff <(echo InitInjectionMstx) <(exports "$lib/libpinmem_mstx.so")

    sed -n -e 's/^PINMEM_API [^(]*[ *]\(pinmem_[a-z0-9_]*\)(.*/\1/p' -e 's/.*PINMEM_MSTX_SYMBOL(\([a-z_]*\));/pinmem_mstx_\1/p' \
        "$scratch"/host/include/pinmem/{,compat/}*.h >public
    printf '%s\n' pinmem_library_built_for_host pinmem_private_{grp_open_wire,fortran_malloc,fortran_refuse_bounds} >>public
    diff <(sort public) <(sort <(exports "$lib/libpinmem.so") <(exports "$lib/libpinmem_mpi.so"))
    fails says libmpi ldd "$lib/libpinmem.so"
}

finds_the_package() {
    cmake -S "$tests/consumer" -B . -DCMAKE_PREFIX_PATH="$scratch/$1"
    cmake --build .
    answers "$1" ./shared
    answers "$1" ./static
    fails says libpinmem ldd static
    if [[ $1 == host ]]; then
        says 'sum 2' two_ranks ./mpi
        says 'fortran 0' ./fortran
    else
        says 'built without mpi' fails cmake . -DPINMEM_COMPONENTS=mpi
    fi
}

fetches_the_content() {
    cmake -S "$tests/consumer" -B . -DPINMEM_URL="file://$source" -DPINMEM_BACKEND=host
    cmake --build . -j 2
    answers host ./shared
    answers host ./static
}

builds_with_pkg_config() {
    cc -std=c11 "${warnings[@]}" "$tests/consumer/main.c" $(flags "$1" pinmem) -o shared
    answers "$1" ./shared
    [[ $1 == host ]] || return 0
    cc -static "$tests/consumer/main.c" $(flags host --static pinmem) -o static
    answers host ./static
    cc "$tests/mpi.c" $(flags host pinmem_mpi) -o mpi
    says 'sum 2' two_ranks ./mpi
}

builds_with_bazel() {
    cp "$tests"/consumer/{BUILD,main.c} .
    sed "s|PINMEM_URL|file://$source|" "$tests/consumer/WORKSPACE" >WORKSPACE
    "$source/bazelw" --batch --output_base="$scratch/bazel" build //:all @pinmem//:libpinmem_{magma,mstx}.so
    answers host bazel-bin/static
    answers host bazel-bin/shared
    answers cuda bazel-bin/cuda
    local name
    for name in libpinmem.so.0 libpinmem_magma.so.0 libpinmem_mstx.so; do
        says "soname: [${name%.0}.0]" readelf -d "bazel-bin/external/pinmem/$name"
        exports "bazel-bin/external/pinmem/$name" >"$name.exports"
        fails grep -vE '^(pinmem_|magma_(malloc|free)_pinned|InitInjectionMstx)' "$name.exports"
    done
}

fails_to_link_with_another_backend() {
    local file library
    echo '#include <pinmem/pinmem.h>
          int main(void) { return pinmem_free(0); }' >main.c
    for file in host cuda hip; do
        cc -O2 -ffunction-sections -fdata-sections -c main.c -I"$scratch/host/include" -DPINMEM_BACKEND_"${file^^}"
        for library in host cuda hip; do
            if [[ $file == "$library" ]]; then
                cc main.o -Wl,--gc-sections $(flags $library pinmem)
            else
                says "pinmem_library_built_for_$file" fails cc main.o -Wl,--gc-sections $(flags $library pinmem)
            fi
        done
    done
}

the_archive_reports_for_the_registry_alone() {
    cc "$tests/registry_only.c" -I"$scratch/host/include" "$scratch/host/lib/libpinmem.a" -pthread -ldl
    PINMEM_REPORT=/dev/stdout says '123 bytes' ./a.out
}

the_mstx_library_serves_a_program() {
    cc -D_GNU_SOURCE "$source/tests/mstx/injected.c" -I"$scratch/host/include" -ldl
    MSTX_INJECTION_PATH=$scratch/host/lib/libpinmem_mstx.so PINMEM_REPORT=/dev/stdout says region ./a.out 3
}

pinmem_info_runs() {
    if [[ $1 == host ]] || have_gpu "$1"; then
        says "\"backend\": \"$1\"" "$scratch/$1/bin/pinmem-info" --json
    else
        says 'needs a GPU' fails "$scratch/$1/bin/pinmem-info" --bench
    fi
}
