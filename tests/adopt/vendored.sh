# shellcheck shell=bash disable=SC2154
# tools/adopt-check's checks of a vendored copy. tests/vendored runs the conformance suite and the dlclose tests on one.

amalgamates() {
    "$source/tools/amalgamate" "$vendored"
    touch "$vendored/pinmem/stale.h"
    (cd "$scratch" && "$source/tools/amalgamate" "${vendored##*/}/")
    test ! -e "$vendored/pinmem/stale.h"

    mkdir -p taken/pinmem
    touch taken/pinmem/precious
    says 'not from an earlier run' fails "$source/tools/amalgamate" taken
    test -e taken/pinmem/precious
    says usage fails "$source/tools/amalgamate"
    says 'needs a backend' fails cc -std=c11 -E -I"$vendored" "$vendored/pinmem.c" -o /dev/null
}

vendored_builds_and_hides_its_symbols() {
    local flags=(-DPINMEM_BACKEND_HOST -I"$vendored" -pthread -fPIC)
    cc -std=c11 -O2 "${warnings[@]}" "${flags[@]}" -c "$vendored/pinmem.c"
    cc -std=c11 "${flags[@]}" "$tests/consumer/main.c" pinmem.o
    answers host ./a.out
    mpicc.openmpi -std=c11 "${warnings[@]}" "${flags[@]}" -c "$vendored/pinmem_mpi.c"
    mpicc.openmpi "${flags[@]}" "$tests/mpi.c" pinmem.o pinmem_mpi.o
    says 'sum 2' two_ranks ./a.out
    mpicc.openmpi -shared -Wl,-z,defs pinmem.o pinmem_mpi.o -o copy.so
    diff /dev/null <(exports copy.so)

    c++ -std=c++17 "${warnings[@]}" "${flags[@]}" "$tests/plugin.cc" pinmem.o -shared -o plugin.so
    c++ -std=c++17 "${warnings[@]}" "${flags[@]}" "$tests/plugin.cc" pinmem.o -DHOST -fPIE -rdynamic -ldl -o host
    ./host ./plugin.so
}

# vendored_builds_for BACKEND COMPILER OPTION...
vendored_builds_for() {
    "$2" -I"$vendored" "$vendored/pinmem.c" "$tests/consumer/main.c" "${@:3}" -o program
    answers "$1" ./program
}
