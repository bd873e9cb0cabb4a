/* Typed allocators over the pools. They count in elements, and a count whose bytes overflow is ARGUMENT. */
#ifndef PINMEM_TYPED_H
#define PINMEM_TYPED_H

#include "family.h"
#include "pool.h"

#define PINMEM_DEFAULT_POOL_ARRAY(ptr, count, size, alignment) \
    pinmem_pool_malloc_array(NULL, ptr, count, size, alignment)

/* pinmem_smalloc(float **, count), pinmem_dmalloc(double **, count), pinmem_imalloc(int **, count),
 * pinmem_index_malloc(int32_t **, count), and pinmem_cmalloc and pinmem_zmalloc, which take the complex types of C99,
 * C++, CUDA and HIP. */
PINMEM_FAMILY(pinmem_, PINMEM_DEFAULT_POOL_ARRAY)
#ifndef __cplusplus
#define pinmem_cmalloc(ptr, count) PINMEM_FAMILY_COMPLEX_CALL(float, PINMEM_DEFAULT_POOL_ARRAY, ptr, count)
#define pinmem_zmalloc(ptr, count) PINMEM_FAMILY_COMPLEX_CALL(double, PINMEM_DEFAULT_POOL_ARRAY, ptr, count)
#endif

/* Defines pinmem_status name(T **ptr, size_t count). Write it at file scope, with no semicolon after it. */
#define PINMEM_DEFINE_TYPED(name, T) PINMEM_FAMILY_MEMBER(name, T, PINMEM_DEFAULT_POOL_ARRAY)

/* Allocates count elements for `T *p`, given &p, with the size and alignment of T. No constructor runs. */
#define pinmem_pool_new(pool, ptr, count) \
    pinmem_pool_malloc_array(pool, (void **)(ptr), count, sizeof **(ptr), __alignof__(**(ptr)))
#define pinmem_new(ptr, count) pinmem_pool_new(NULL, ptr, count)

#endif
