/* In place of libmagma, whose free fails with no GPU: a free whose code shows that a call got through to it. */
#include <stdbool.h>

#include <magma_v2.h>

magma_int_t magma_malloc_pinned(void **ptr, size_t size) {
    (void)ptr, (void)size;
    return MAGMA_ERR_NOT_INITIALIZED;
}

magma_int_t magma_free_pinned_internal(void *ptr, const char *func, const char *file, int line) {
    return ptr && func && file && line ? MAGMA_ERR_NOT_INITIALIZED : MAGMA_ERR;
}
