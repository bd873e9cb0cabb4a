# shellcheck shell=bash disable=SC2154,SC2046
# tools/adopt-check's checks against MAGMA, Thrust and gfortran. With no GPU, what runs does so on the host backend.

magma_flags=(-isystem "$pinmem_cache/magma/include" -isystem "$CUDA_PATH/include" -isystem "$cublas/include")

# leak_is_at WORDS COMMAND...: the report has one leak, and the source line of its call site holds these words.
leak_is_at() {
    PINMEM_REPORT=report "${@:2}"
    test "$(grep -c 'leaked block' report)" = 1
    local module offset file line
    read -r module offset < <(sed -n 's/.*leaked block.* from \(.*\)+\(0x[0-9a-f]*\).*/\1 \2/p' report)
    IFS=': ' read -r file line _ < <(addr2line -i -e "$module" "$offset" | tail -n 1)
    says "$1" sed -n "${line}p" "$file"
}

# magma_header_works COMPILER OPTION...
magma_header_works() {
    "$@" "${warnings[@]}" "$tests/magma_header.c" -x none $(flags host pinmem)
    ./a.out
}

magma_header_works_alone() {
    local integers
    for integers in -DLP64 -DMAGMA_ILP64 -DMKL_ILP64; do magma_header_works cc -std=c11 $integers; done
    magma_header_works c++ -x c++ -std=c++17 -O2
    magma_header_works cc -isystem "$pinmem_cache/magma/include" -DPINMEM_MAGMA_ALONE
}

magma_header_works_beside_the_real_one() {
    local order
    for order in '-DBEFORE=<magma_v2.h>' '-DAFTER=<magma_v2.h>'; do
        magma_header_works cc -std=gnu11 "${magma_flags[@]}" "$order"
        magma_header_works c++ -x c++ -std=c++17 "${magma_flags[@]}" "$order" -DMAGMA_ILP64
    done
    magma_header_works cc "${magma_flags[@]}" '-DBEFORE=<magma.h>'
    nvcc -x cu -c "$tests/magma_header.c" -I"$scratch/host/include" "${magma_flags[@]}" '-DAFTER=<magma_v2.h>'
}

magma_frees_only_what_is_not_ours() {
    local integers
    for integers in -DLP64 -DMAGMA_ILP64; do
        local options=("${magma_flags[@]}" "$integers" -DWITH_STAND_IN)
        cc "${options[@]}" -shared -fPIC "$tests/magma_stand_in.c" -o libmagma.so
        magma_header_works cc "${options[@]}" -Wl,--no-as-needed "$PWD/libmagma.so"
        cc "${options[@]}" "$tests/magma_program.c" "$PWD/libmagma.so"
        LD_PRELOAD=$scratch/host/lib/libpinmem_magma.so ./a.out
    done
}

preloading_serves_the_real_libmagma() {
    export LD_LIBRARY_PATH=$pinmem_cache/libmagma/lib:$cublas/lib:$CUDA_PATH/lib64:$CUDA_PATH/lib
    cc -g "${magma_flags[@]}" "$tests/magma_program.c" -L"$pinmem_cache/libmagma/lib" -lmagma -Wl,--allow-shlib-undefined
    says expected fails ./a.out
    leak_is_at 'the leak' env LD_PRELOAD="$scratch/host/lib/libpinmem_magma.so" ./a.out
    says '12345 bytes' cat report
}

thrust_takes_the_allocator() {
    local thrust=(-isystem "$CUDA_PATH/include/cccl" -isystem "$CUDA_PATH/include")
    c++ -std=c++17 "${warnings[@]}" "${thrust[@]}" -DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP "$tests/thrust.cc" \
        $(flags host pinmem)
    ./a.out
}

thrust_takes_the_allocator_under_nvcc() {
    nvcc -std=c++17 -Werror all-warnings -x cu "$tests/thrust.cc" -I"$scratch/cuda/include" -L"$CUDA_PATH/lib" \
        -L"$scratch/cuda/lib" -lpinmem
    if have_gpu cuda; then LD_LIBRARY_PATH=$scratch/cuda/lib ./a.out; fi
}

cpp_works_without_exceptions() {
    echo '#include <pinmem/pinmem.hpp>
          int main() { return pinmem::default_resource()->allocate(1L << 60) != nullptr; }' >main.cc
    c++ -std=c++17 "${warnings[@]}" -fno-exceptions -fno-rtti main.cc $(flags host pinmem)
    ulimit -c 0
    says 'pinmem: cannot pin 1 EiB' fails ./a.out
}

fortran_arrays_work() {
    gfortran -std=f2008 -g -Wall -Wextra -Werror -fcheck=all "$tests/arrays.f90" $(flags host pinmem_fortran)
    says 'fortran 0' ./a.out
    sed 's/^    call [a-z]*_[a-z_]*$//' "$tests/arrays.f90" >leak.f90
    gfortran -g leak.f90 $(flags host pinmem_fortran)
    leak_is_at 'the leak' ./a.out
}

the_manuals_fortran_runs() {
    awk '/^```/ { inside = $0 == "```fortran"; next } inside' "$source/docs/languages.md" >manual.f90
    gfortran -std=f2008 manual.f90 $(flags host pinmem_fortran)
    ./a.out
}

fortran_opens_a_group_on_its_communicator() {
    mpifort.openmpi -std=f2008 "$tests/mpi.f90" $(flags host pinmem_fortran pinmem_mpi)
    says 'sum 2' two_ranks ./a.out
}

vendored_fortran_passes_every_check() {
    gfortran -std=f2008 -Wall -Wextra -Wpedantic -Werror -fcheck=all -c "$vendored"/pinmem{,_mpi}.f90
    cc -DPINMEM_BACKEND_HOST -I"$vendored" -c "$vendored/pinmem.c" -o library.o
    gfortran "$tests/arrays.f90" pinmem.o library.o -pthread
    says 'fortran 0' ./a.out
}
