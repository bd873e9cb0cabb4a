// The work that every interface is timed on.
#pragma once

#include <pinmem/pinmem.h>

#include <cstdint>

// Allocates and frees an array of each of n counts of doubles, all multiples of 4. Nonzero if a call failed.
using Loop = int(const int32_t *counts, int32_t n);

template <class Pair>
static int Each(const int32_t *counts, int32_t n, Pair pair) {
    for (int32_t i = 0; i < n; i++) {
        if (pair(static_cast<size_t>(counts[i]))) return 1;
    }
    return 0;
}

template <pinmem_status (*Free)(void *)>
static int ThroughC(const int32_t *counts, int32_t n) {
    return Each(counts, n, [](size_t count) {
        void *block;
        return pinmem_malloc(&block, count * sizeof(double)) || Free(block);
    });
}

extern "C" Loop vendored_free_now, fortran_rank_1, fortran_rank_3, fortran_bounds;
