/* <pinmem/compat/magma.h> as C or C++: alone, or with MAGMA's header if BEFORE or AFTER names one. */
#include <stdbool.h>
#ifdef BEFORE
#include BEFORE
#endif
#include <pinmem/compat/magma.h>
#ifdef AFTER
#include AFTER
#endif

#include "expect.h"

#if defined(MAGMA_ILP64) || defined(MKL_ILP64)
#define INT_BYTES 8
#else
#define INT_BYTES 4
#endif

int main(void) {
    magma_int_t *pivots;
    magmaDoubleComplex *matrix;
    pinmem_block_info info;
    EXPECT(sizeof *pivots == INT_BYTES && sizeof(magma_index_t) == 4);
    EXPECT(magma_zmalloc_pinned(&matrix, SIZE_MAX / 16 + 2) == -112 && !matrix);
    EXPECT(magma_imalloc_pinned(&pivots, 1000) == MAGMA_SUCCESS && magma_zmalloc_pinned(&matrix, 3) == MAGMA_SUCCESS);
    EXPECT(pinmem_query(&pivots[999], &info) == PINMEM_OK && info.base == pivots);
    matrix[2].x = matrix[2].y = 1;
    EXPECT(magma_free_pinned(pivots) == MAGMA_SUCCESS && magma_free_pinned(matrix) == MAGMA_SUCCESS);
    EXPECT(magma_free_pinned(matrix) == -115);
#ifdef WITH_STAND_IN
    EXPECT(magma_free_pinned(&info) == MAGMA_ERR_NOT_INITIALIZED);
#else
    EXPECT(magma_free_pinned(&info) == MAGMA_ERR_INVALID_PTR);
#endif
    return 0;
}
