/* The map from an address to its extent: a radix tree of two levels, read with no lock.
 *
 * A slab is entered at each of its pages. A large block is entered only twice, whatever its size: at its first page,
 * for frees, and at the page whose number has the most trailing zeroes. Rounding any address in the block up or down to
 * some power of two gives that page, so an interior address is found in a logarithmic number of probes.
 *
 * Entries are never erased. A reader checks the extent that it finds. */
#ifndef PINM_POOL_PAGE_MAP_H
#define PINM_POOL_PAGE_MAP_H

#include "src/pool/extent.h"

/* Linux maps nothing above 48 bits unless it is asked to. */
enum { PINM_MAP_PAGE_BITS = 36, PINM_MAP_LEAF_BITS = 18 };
#define PINM_MAP_LEAF_PAGES ((uintptr_t)1 << PINM_MAP_LEAF_BITS)

typedef _Atomic(struct pinm_extent *) pinm_map_entry;
extern __attribute__((
    visibility("hidden"))) _Atomic(pinm_map_entry *) pinm_map_root[1 << (PINM_MAP_PAGE_BITS - PINM_MAP_LEAF_BITS)];

/* Makes room for the entries of a chunk. False when out of memory. If so much is pinned that the map is `dense`,
 * a new leaf goes on a huge page. */
bool pinm_map_prepare(uintptr_t start, size_t size, bool dense);

/* Gives back the memory behind the entries of a chunk that holds no extent. */
void pinm_map_discard(uintptr_t start, size_t size);

/* For unloading the library. */
void pinm_map_free(void);

/* Takes any page number. Acquire: pairs with the releases in pinm_map_prepare and pinm_map_set. */
static inline struct pinm_extent *pinm_map_get(uintptr_t page) {
    if (PINM_UNLIKELY(page >> PINM_MAP_PAGE_BITS)) return NULL;
    pinm_map_entry *leaf = atomic_load_explicit(&pinm_map_root[page >> PINM_MAP_LEAF_BITS], memory_order_acquire);
    return PINM_LIKELY(leaf) ? atomic_load_explicit(&leaf[page % PINM_MAP_LEAF_PAGES], memory_order_acquire) : NULL;
}

static inline void pinm_map_set(uintptr_t page, struct pinm_extent *extent) {
    pinm_map_entry *leaf = PINM_LOAD(pinm_map_root[page >> PINM_MAP_LEAF_BITS]);
    atomic_store_explicit(&leaf[page % PINM_MAP_LEAF_PAGES], extent, memory_order_release);
}

/* A last page that the block only partly fills is left to the block that may start there. */
static inline void pinm_map_set_large(uintptr_t start, uintptr_t end, struct pinm_extent *extent) {
    uintptr_t first = start / PINM_PAGE, last = end / PINM_PAGE - 1;
    int shift = 63 - __builtin_clzl((first - 1) ^ last);
    pinm_map_set(first, extent);
    pinm_map_set(last >> shift << shift, extent);
}

#endif
