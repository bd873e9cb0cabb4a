/* What the Fortran module cannot do in Fortran: set a message, and find its caller. */
#include <execinfo.h>

#include "src/os/callsite.h"
#include "src/os/error.h"
#include "src/pool/pools.h"

#define FORTRAN_FRAMES 8

/* Fortran's sizes are signed, and the module gives INT64_MAX for one that overflows. */
PINMEM_API pinmem_status pinmem_private_fortran_malloc(pinmem_pool *pool, void **ptr, int64_t bytes);
PINMEM_API pinmem_status pinmem_private_fortran_refuse_bounds(int rank);

/* Fortran has no way to pass on its return address, so the frame above the module's is found by unwinding. */
static const void *fortran_caller_of(const void *in_module) {
    void *frames[FORTRAN_FRAMES];
    for (int i = 1, count = backtrace(frames, FORTRAN_FRAMES); i < count; i++) {
        if (frames[i - 1] == in_module) return frames[i];
    }
    return in_module;
}

static __attribute__((noinline, cold)) pinmem_status fortran_malloc_slow(pinmem_pool *pool, void **ptr, int64_t bytes,
                                                                         const void *site) {
    if (bytes < 0) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot pin %lld bytes; check the size", (long long)bytes);
    if (bytes == INT64_MAX)
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the array's bytes overflow 63 bits; check the bounds");
    return pinmem_pool_malloc_for(pool, ptr, (size_t)bytes, 1, pinm_callsite_wanted() ? fortran_caller_of(site) : site);
}

pinmem_status pinmem_private_fortran_malloc(pinmem_pool *pool, void **ptr, int64_t bytes) {
    /* Acquire: pairs with the release in pinm_start. */
    bool started = atomic_load_explicit(&pinm_pools.started, memory_order_acquire);
    if (PINM_LIKELY(started && !pinm_pools.watched && (uint64_t)bytes < INT64_MAX)) {
        return pinmem_pool_malloc(pool, ptr, (size_t)bytes);
    }
    return fortran_malloc_slow(pool, ptr, bytes, PINM_CALLSITE_HERE());
}

pinmem_status pinmem_private_fortran_refuse_bounds(int rank) {
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the array has rank %d, and the bounds do not; give one for each dimension",
                     rank);
}
