/* Pinned allocation with no pool and no library: each call compiles straight to cudaHostAlloc, hipHostMalloc, or mmap
 * and mlock. The calls are thread-safe. They return a status, set no message, and count against no pinmem limit. */
#ifndef PINMEM_DIRECT_H
#define PINMEM_DIRECT_H

#include "backends/memory.h"
#include "family.h"

/* The block is pinned and mapped for every device. Size 0 gives a unique block. */
static inline pinmem_status pinmem_direct_malloc(void **ptr, size_t size) {
    if (!ptr) return PINMEM_ERR_ARGUMENT;
    pinmem_status status = pinmem_backend_status(pinmem_backend_alloc(ptr, size ? size : 1, 0));
    if (status != PINMEM_OK) *ptr = NULL;
    return status;
}

/* Takes NULL or a block from this header, never one from a pool. It waits for the device as the vendor's free does. */
static inline pinmem_status pinmem_direct_free(void *ptr) {
    return ptr ? pinmem_backend_status(pinmem_backend_free(ptr)) : PINMEM_OK;
}

/* count elements of `size` bytes. ARGUMENT if that overflows, or past the 256 bytes that every backend aligns to. */
static inline pinmem_status pinmem_direct_malloc_array(void **ptr, size_t count, size_t size, size_t alignment) {
    if (alignment <= 256 && (size == 0 || count <= SIZE_MAX / size)) return pinmem_direct_malloc(ptr, count * size);
    if (ptr) *ptr = NULL;
    return PINMEM_ERR_ARGUMENT;
}

/* The family of typed.h: pinmem_direct_smalloc, _dmalloc, _cmalloc, _zmalloc, _imalloc and _index_malloc. */
PINMEM_FAMILY(pinmem_direct_, pinmem_direct_malloc_array)

#ifdef __cplusplus
template <class T>
static inline pinmem_status pinmem_direct_malloc(T **ptr, size_t size) {
    void *block = nullptr;
    pinmem_status status = pinmem_direct_malloc(ptr ? &block : nullptr, size);
    if (ptr) *ptr = static_cast<T *>(block);
    return status;
}
#else
#define pinmem_direct_cmalloc(ptr, count) PINMEM_FAMILY_COMPLEX_CALL(float, pinmem_direct_malloc_array, ptr, count)
#define pinmem_direct_zmalloc(ptr, count) PINMEM_FAMILY_COMPLEX_CALL(double, pinmem_direct_malloc_array, ptr, count)
#endif

#endif
