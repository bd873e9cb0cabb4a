/* libpinmem_magma.so: the two symbols behind all of MAGMA's pinned allocation, for LD_PRELOAD. They return 64 bits,
 * which a caller reads rightly whichever size its magma_int_t has. */
#define PINMEM_MAGMA_ALONE
#include <pinmem/compat/magma.h>

#include <dlfcn.h>
#include <string.h>

#include "src/os/callsite.h"

/* The header claims MAGMA's names, so the exported ones are given as labels. */
PINMEM_API long long preload_malloc(void **ptr, size_t size) __asm__("magma_malloc_pinned");
PINMEM_API long long preload_free(void *ptr, const char *func, const char *file,
                                  int line) __asm__("magma_free_pinned_internal");

long long preload_malloc(void **ptr, size_t size) {
    return pinmem_magma_allocation_code(
        pinmem_pool_malloc_for(NULL, ptr, size, PINMEM_MAGMA_ALIGNMENT, PINM_CALLSITE_HERE()));
}

long long preload_free(void *ptr, const char *func, const char *file, int line) {
    pinmem_status status = pinmem_free(ptr);
    if (__builtin_expect(status == PINMEM_OK, 1)) return MAGMA_SUCCESS;
    void *symbol = pinmem_magma_is_foreign(ptr, status) ? dlsym(RTLD_NEXT, "magma_free_pinned_internal") : NULL;
    if (!symbol) return MAGMA_ERR_INVALID_PTR;
    int (*own_free)(void *, const char *, const char *, int); /* every code fits in the low half */
    memcpy(&own_free, &symbol, sizeof symbol);
    return own_free(ptr, func, file, line);
}
