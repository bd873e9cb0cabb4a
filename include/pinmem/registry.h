/* The registry: which heap and region an address belongs to. It never touches the memory, so device addresses work as
 * well, and it needs no backend. Wherever a call takes a domain, NULL is the global domain. */
#ifndef PINMEM_REGISTRY_H
#define PINMEM_REGISTRY_H

#include <stddef.h>
#include <stdint.h>

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PINMEM_NAME_MAX 1023                   /* bytes in the name of a domain, a heap or a region */
#define PINMEM_REGIONS_MAX (UINT32_C(1) << 28) /* regions in a domain at once, and heaps likewise */

typedef struct pinmem_domain pinmem_domain;

/* 0 is none. A handle that is stale, or is of another domain or kind, gets NOT_FOUND. */
typedef uint64_t pinmem_heap;
typedef uint64_t pinmem_region;

/* From 1 to PTRDIFF_MAX bytes, at any alignment. ptr + size must not wrap. */
typedef struct {
    const void *ptr;
    size_t size;
} pinmem_range;

typedef enum { PINMEM_REF_POINTER = 0, PINMEM_REF_HANDLE = 1 } pinmem_ref_kind;

typedef struct {
    pinmem_ref_kind kind;
    union {
        const void *pointer; /* the region's start */
        pinmem_region handle;
    };
} pinmem_region_ref;

enum { PINMEM_ACCESS_READ = 1, PINMEM_ACCESS_WRITE = 2 };

typedef struct {
    pinmem_heap handle;
    pinmem_range range;
    char name[PINMEM_NAME_MAX + 1]; /* "" if it has none */
} pinmem_heap_info;

typedef struct {
    pinmem_region handle;
    pinmem_heap heap;
    pinmem_range range;
    unsigned access;
    void *user_data;
    char name[PINMEM_NAME_MAX + 1]; /* "" if it has none */
} pinmem_region_info;

/* Return 0 to go on, and anything else to end the visit. */
typedef int (*pinmem_heap_visitor)(const pinmem_heap_info *heap, void *context);
typedef int (*pinmem_region_visitor)(const pinmem_region_info *region, void *context);

static inline pinmem_region_ref pinmem_ref_pointer(const void *pointer) {
    pinmem_region_ref ref;
    ref.kind = PINMEM_REF_POINTER;
    ref.pointer = pointer;
    return ref;
}

static inline pinmem_region_ref pinmem_ref_handle(pinmem_region handle) {
    pinmem_region_ref ref;
    ref.kind = PINMEM_REF_HANDLE;
    ref.handle = handle;
    return ref;
}

/* The same name gives the same domain. Opens are counted, and the last close drops the domain's heaps and regions and
 * frees its memory; nothing may race with that one. Closing the global domain does nothing. */
PINMEM_API pinmem_status pinmem_domain_open(const char *name, pinmem_domain **domain);
PINMEM_API pinmem_status pinmem_domain_close(pinmem_domain *domain);

/* The heaps of one domain do not overlap. The name is copied, and may be NULL. */
PINMEM_API pinmem_status pinmem_heap_register(pinmem_domain *domain, const void *ptr, size_t size, const char *name,
                                              pinmem_heap *heap);

/* Both drop the heap's regions. */
PINMEM_API pinmem_status pinmem_heap_reset(pinmem_domain *domain, pinmem_heap heap);
PINMEM_API pinmem_status pinmem_heap_unregister(pinmem_domain *domain, pinmem_heap heap);

/* A region is not empty (ARGUMENT), lies inside its heap (RANGE) and overlaps no other in the domain (OVERLAP). With
 * heap 0 it belongs to no heap and may lie anywhere. It starts out readable and writable. `handles` may be NULL.
 *
 * A batch applies whole or not at all. After a failure the handles are 0 and the message names the index at fault. A
 * concurrent lookup never sees part of a failed batch; a good one may appear region by region. */
PINMEM_API pinmem_status pinmem_regions_register(pinmem_domain *domain, pinmem_heap heap, const pinmem_range *ranges,
                                                 size_t count, pinmem_region *handles);

/* Whole or not at all, likewise. An unknown pointer, a stale handle and a region that the batch has named already are
 * NOT_FOUND. It needs no memory. */
PINMEM_API pinmem_status pinmem_regions_unregister(pinmem_domain *domain, const pinmem_region_ref *refs, size_t count);

/* The region that holds the address, or NOT_FOUND and an empty range. `range` may be NULL. It takes no lock and never
 * waits for a writer, so a signal handler may call it. */
PINMEM_API pinmem_status pinmem_region_find(pinmem_domain *domain, const void *address, pinmem_range *range);

/* Whether one region holds all these bytes and allows this access: NOT_FOUND if none holds the first, RANGE if they
 * run past its end, or PERMISSION. It never waits for a writer. */
PINMEM_API pinmem_status pinmem_region_check(pinmem_domain *domain, const void *ptr, size_t size, unsigned access);

/* Keeps the region's start. The rules of pinmem_regions_register apply to the new size. */
PINMEM_API pinmem_status pinmem_region_resize(pinmem_domain *domain, pinmem_region_ref ref, size_t size);

/* The name is copied. NULL or "" removes it. */
PINMEM_API pinmem_status pinmem_region_set_name(pinmem_domain *domain, pinmem_region_ref ref, const char *name);

/* Only pinmem_region_check and attached tools heed it: page protections do not change. */
PINMEM_API pinmem_status pinmem_region_set_access(pinmem_domain *domain, pinmem_region_ref ref, unsigned access);

PINMEM_API pinmem_status pinmem_region_set_user_data(pinmem_domain *domain, pinmem_region_ref ref, void *user_data);

/* The info structs may grow. These take their sizes from the inline functions below, which are the ones to call. */
PINMEM_API pinmem_status pinmem_heap_describe_sized(pinmem_domain *domain, const void *address, pinmem_heap_info *info,
                                                    size_t size);
PINMEM_API pinmem_status pinmem_region_describe_sized(pinmem_domain *domain, const void *address,
                                                      pinmem_region_info *info, size_t size);

/* The heap that holds the address, or NOT_FOUND. */
static inline pinmem_status pinmem_heap_describe(pinmem_domain *domain, const void *address, pinmem_heap_info *info) {
    return pinmem_heap_describe_sized(domain, address, info, sizeof *info);
}

/* The region that holds the address, or NOT_FOUND. */
static inline pinmem_status pinmem_region_describe(pinmem_domain *domain, const void *address,
                                                   pinmem_region_info *info) {
    return pinmem_region_describe_sized(domain, address, info, sizeof *info);
}

/* Visits the heaps and then the regions, each in order of address. Either visitor may be NULL. They run with no lock
 * held and may call the registry; whatever stays registered throughout is visited exactly once. */
PINMEM_API pinmem_status pinmem_domain_visit(pinmem_domain *domain, pinmem_heap_visitor on_heap,
                                             pinmem_region_visitor on_region, void *context);

#ifdef __cplusplus
}
#endif
#endif
