/* MAGMA's pinned allocators, with its names, types and codes, served by the default pool. Blocks are aligned to 256
 * bytes, a count whose bytes overflow fails, and the free waits for the devices. pinmem_last_error explains a failure.
 *
 * It works alone, and before or after magma_v2.h; include the older magma.h before it. Where MAGMA's headers are on the
 * include path it takes its types from them, unless PINMEM_MAGMA_ALONE is defined. */
#ifndef PINMEM_COMPAT_MAGMA_H
#define PINMEM_COMPAT_MAGMA_H

#include <stdbool.h> /* MAGMA's headers use bool in C, and do not include this */

#include <pinmem/pool.h>

/* MAGMA's own declarations must come before the macros below, which would rename them. */
#if !defined(PINMEM_MAGMA_ALONE) && __has_include(<magma_auxiliary.h>)
#include <magma_auxiliary.h>
#endif

#ifndef MAGMA_TYPES_H
#define MAGMA_SUCCESS 0
#define MAGMA_ERR_HOST_ALLOC (-112)
#define MAGMA_ERR_INVALID_PTR (-115)

#if defined(MAGMA_ILP64) || defined(MKL_ILP64)
typedef long long magma_int_t;
#else
typedef int magma_int_t;
#endif
typedef int magma_index_t;

#ifdef PINMEM_BACKEND_CUDA
#include <cuComplex.h>
typedef cuFloatComplex magmaFloatComplex;
typedef cuDoubleComplex magmaDoubleComplex;
#else
typedef struct {
    float x, y;
} magmaFloatComplex;
typedef struct {
    double x, y;
} magmaDoubleComplex;
#endif
#endif

#define PINMEM_MAGMA_ALIGNMENT 256

/* Always inlined, so that a report names the caller as a block's origin. */
#define PINMEM_MAGMA_INLINE static inline __attribute__((always_inline, unused))

PINMEM_MAGMA_INLINE magma_int_t pinmem_magma_allocation_code(pinmem_status status) {
    return status == PINMEM_OK ? MAGMA_SUCCESS : MAGMA_ERR_HOST_ALLOC;
}

PINMEM_MAGMA_INLINE magma_int_t pinmem_magma_malloc(void **ptr, size_t size) {
    return pinmem_magma_allocation_code(pinmem_pool_malloc_aligned(NULL, ptr, size, PINMEM_MAGMA_ALIGNMENT));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define PINMEM_MAGMA_TYPED(name, T)                                                                        \
    PINMEM_MAGMA_INLINE magma_int_t name(T **ptr, size_t count) {                                          \
        void *block;                                                                                       \
        pinmem_status status =                                                                             \
            pinmem_pool_malloc_array(NULL, ptr ? &block : NULL, count, sizeof(T), PINMEM_MAGMA_ALIGNMENT); \
        if (ptr) *ptr = (T *)block;                                                                        \
        return pinmem_magma_allocation_code(status);                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

PINMEM_MAGMA_TYPED(pinmem_magma_imalloc, magma_int_t)
PINMEM_MAGMA_TYPED(pinmem_magma_index_malloc, magma_index_t)
PINMEM_MAGMA_TYPED(pinmem_magma_smalloc, float)
PINMEM_MAGMA_TYPED(pinmem_magma_dmalloc, double)
PINMEM_MAGMA_TYPED(pinmem_magma_cmalloc, magmaFloatComplex)
PINMEM_MAGMA_TYPED(pinmem_magma_zmalloc, magmaDoubleComplex)

/* Whether a pointer on which pinmem_free gave this status is for MAGMA's own free to try. */
static inline bool pinmem_magma_is_foreign(const void *ptr, pinmem_status status) {
    return status == PINMEM_ERR_INVALID_PTR && !pinmem_owns(ptr);
}

/* MAGMA's own free, or NULL in a program that is not linked with MAGMA. */
#ifdef __cplusplus
extern "C"
#endif
    __attribute__((weak, visibility("default"))) magma_int_t pinmem_magma_own_free(
        void *ptr, const char *func, const char *file, int line) __asm__("magma_free_pinned_internal");

/* It also takes what MAGMA itself allocated, for a file that does not include this header. */
PINMEM_MAGMA_INLINE magma_int_t pinmem_magma_free(void *ptr, const char *func, const char *file, int line) {
    pinmem_status status = pinmem_free(ptr);
    if (__builtin_expect(status == PINMEM_OK, 1)) return MAGMA_SUCCESS;
    if (!pinmem_magma_own_free || !pinmem_magma_is_foreign(ptr, status)) return MAGMA_ERR_INVALID_PTR;
    return pinmem_magma_own_free(ptr, func, file, line);
}

#define magma_malloc_pinned pinmem_magma_malloc
#define magma_imalloc_pinned pinmem_magma_imalloc
#define magma_index_malloc_pinned pinmem_magma_index_malloc
#define magma_smalloc_pinned pinmem_magma_smalloc
#define magma_dmalloc_pinned pinmem_magma_dmalloc
#define magma_cmalloc_pinned pinmem_magma_cmalloc
#define magma_zmalloc_pinned pinmem_magma_zmalloc
#define magma_free_pinned_internal pinmem_magma_free
#ifndef magma_free_pinned
#define magma_free_pinned(ptr) magma_free_pinned_internal(ptr, __func__, __FILE__, __LINE__)
#endif

#endif
