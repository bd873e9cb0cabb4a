/* A MAGMA program that has never heard of pinmem, to be run with libpinmem_magma.so preloaded. It leaks one block. */
#include <stdbool.h>

#include <magma_v2.h>

#include "expect.h"

/* MAGMA's Fortran entry points, which allocate and free from inside the library. */
magma_int_t magmaf_dmalloc_pinned_(double **ptr, magma_int_t *count);
magma_int_t magmaf_free_pinned_(void **ptr);

int main(void) {
    void *leaked, *block = &block;
    EXPECT(magma_malloc_pinned(&leaked, 12345) == MAGMA_SUCCESS); /* the leak */
    EXPECT(magma_malloc_pinned(&block, SIZE_MAX / 2) == MAGMA_ERR_HOST_ALLOC && !block);
    EXPECT(magma_malloc_pinned(&block, 0) == MAGMA_SUCCESS && block && (uintptr_t)block % 256 == 0);
    EXPECT(magma_free_pinned(block) == MAGMA_SUCCESS);
    EXPECT(magma_free_pinned(block) == MAGMA_ERR_INVALID_PTR);
#ifdef WITH_STAND_IN
    EXPECT(magma_free_pinned(&block) == MAGMA_ERR_NOT_INITIALIZED);
#else
    double *inner;
    magma_int_t count = 10;
    EXPECT(magmaf_dmalloc_pinned_(&inner, &count) == MAGMA_SUCCESS && magma_free_pinned(inner) == MAGMA_SUCCESS);
    EXPECT(magma_malloc_pinned(&block, 1) == MAGMA_SUCCESS && magmaf_free_pinned_(&block) == MAGMA_SUCCESS);
#endif
    return 0;
}
