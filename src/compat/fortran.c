/* What the Fortran module cannot do in Fortran: check for overflow, set a message, and find its caller. */
#include <execinfo.h>
#include <stdint.h>

#include "src/os/callsite.h"
#include "src/os/error.h"
#include "src/pool/pools.h"

/* `upper` and `lower` have `rank` bounds each, if the caller gave that many. It gave `given`. */
PINMEM_API pinmem_status pinmem_private_malloc_bounds(pinmem_pool *pool, void **ptr, size_t element_size, int rank,
                                                      int given, const int64_t *lower, const int64_t *upper);

/* False if the bytes overflow. An empty dimension makes the array empty, whatever the others are. */
static inline bool fortran_measure(size_t *bytes, int rank, const int64_t *lower, const int64_t *upper) {
    bool overflow = false;
    for (int i = 0; i < rank; i++) {
        if (upper[i] < lower[i]) return *bytes = 0, true;
        size_t extent = (size_t)upper[i] - (size_t)lower[i] + 1;
        overflow |= __builtin_mul_overflow(*bytes, extent, bytes) || !extent;
    }
    return !overflow;
}

/* Fortran has no way to pass on its return address, so it is found by unwinding: past this function, the one below,
 * and the module's. That is too slow for any but a watched pool. */
static __attribute__((noinline, cold)) const void *fortran_call_site(void) {
    void *frames[4];
    return backtrace(frames, 4) == 4 ? frames[3] : NULL;
}

pinmem_status pinmem_private_malloc_bounds(pinmem_pool *pool, void **ptr, size_t element_size, int rank, int given,
                                           const int64_t *lower, const int64_t *upper) {
    size_t bytes = element_size;
    if (PINM_UNLIKELY(given != rank)) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "%d bounds for an array of rank %d; give one for each dimension", given,
                         rank);
    }
    if (PINM_UNLIKELY(!fortran_measure(&bytes, rank, lower, upper))) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "an array with these bounds has more than 2^64 bytes; check the bounds");
    }
    /* Acquire: pairs with the release in pinm_start. */
    if (PINM_LIKELY(atomic_load_explicit(&pinm_pools.started, memory_order_acquire) && !pinm_pools.watched)) {
        return pinmem_pool_malloc(pool, ptr, bytes);
    }
    return pinmem_pool_malloc_for(pool, ptr, bytes, 1, pinm_callsite_wanted() ? fortran_call_site() : NULL);
}
