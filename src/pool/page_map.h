/* The map from an address to its extent: a radix tree of two levels, read with no lock.
 *
 * A leaf has two tiers of cells. Blocks of 1 MiB or more go in the coarse one, whose cells are that size, so that their
 * entries stay in the processor's cache. All else goes in the fine one, whose cells are pages. A free branches on the
 * tier, so a lower bound would slow the sizes that are most often mixed.
 *
 * A slab is entered at each of its pages. A large block is entered only twice, whatever its size: at its first cell,
 * for frees, and at the cell whose number has the most trailing zeroes. Rounding any address in the block up or down to
 * some power of two gives that cell, so an interior address is found in a logarithmic number of probes.
 *
 * A free erases no entry, so a reader checks the extent that it finds. An empty fine entry is NULL, and an empty coarse
 * one is an extent that holds nothing. */
#ifndef PINM_POOL_PAGE_MAP_H
#define PINM_POOL_PAGE_MAP_H

#include "src/pool/extent.h"

/* Linux maps nothing above 48 bits unless it is asked to. A tier is named by the bits of an offset into its cells. */
enum { PINM_MAP_BITS = 48, PINM_MAP_LEAF_BITS = 30, PINM_FINE = 12, PINM_COARSE = 20 };
#define PINM_MAP_LEAF_SPAN ((uintptr_t)1 << PINM_MAP_LEAF_BITS)
#define PINM_MAP_LEAF_PAGES (PINM_MAP_LEAF_SPAN >> PINM_FINE)

typedef _Atomic(struct pinm_extent *) pinm_map_entry;
extern __attribute__((
    visibility("hidden"))) _Atomic(pinm_map_entry *) pinm_map_root[1 << (PINM_MAP_BITS - PINM_MAP_LEAF_BITS)];

/* Makes room for the entries of a chunk. False when out of memory. If so much is pinned that the map is `dense`,
 * a new leaf's fine tier goes on a huge page. */
bool pinm_map_prepare(uintptr_t start, size_t size, bool dense);

/* Empties the coarse entries of a chunk that holds no extent. Every free reads one, and should not be led to another
 * arena's records. */
void pinm_map_clear_coarse(uintptr_t start, size_t size);

/* Gives back the memory behind the fine entries of such a chunk. */
void pinm_map_discard(uintptr_t start, size_t size);

/* For unloading the library. */
void pinm_map_free(void);

/* The coarse tier follows the fine one. */
static inline pinm_map_entry *pinm_map_cell(pinm_map_entry *leaf, uintptr_t address, size_t tier) {
    size_t first = (tier - PINM_FINE) * (PINM_MAP_LEAF_PAGES / (PINM_COARSE - PINM_FINE));
    return &leaf[first + (address % PINM_MAP_LEAF_SPAN >> tier)];
}

/* These three take any address. Acquire: pairs with the releases in pinm_map_prepare and pinm_map_set. */
static inline pinm_map_entry *pinm_map_leaf(uintptr_t address) {
    if (PINM_UNLIKELY(address >> PINM_MAP_BITS)) return NULL;
    return atomic_load_explicit(&pinm_map_root[address >> PINM_MAP_LEAF_BITS], memory_order_acquire);
}

static inline struct pinm_extent *pinm_map_get(pinm_map_entry *leaf, uintptr_t address, size_t tier) {
    return atomic_load_explicit(pinm_map_cell(leaf, address, tier), memory_order_acquire);
}

/* The extent of the live block that starts at the address, if there is one, and otherwise any or none. Rarely it is
 * one that another thread is reusing. */
static inline struct pinm_extent *pinm_map_get_start(uintptr_t address) {
    pinm_map_entry *leaf = pinm_map_leaf(address);
    if (PINM_UNLIKELY(!leaf)) return NULL;
    struct pinm_extent *coarse = pinm_map_get(leaf, address, PINM_COARSE);
    if (PINM_LOAD(coarse->start) == address && PINM_LOAD(coarse->state)) return coarse;
    return pinm_map_get(leaf, address, PINM_FINE);
}

static inline void pinm_map_set(uintptr_t address, size_t tier, struct pinm_extent *extent) {
    pinm_map_entry *leaf = PINM_LOAD(pinm_map_root[address >> PINM_MAP_LEAF_BITS]);
    atomic_store_explicit(pinm_map_cell(leaf, address, tier), extent, memory_order_release);
}

/* A cell belongs to the block that holds its last byte. */
static inline void pinm_map_set_large(uintptr_t start, uintptr_t end, struct pinm_extent *extent) {
    size_t tier = PINM_FINE + (size_t)(PINM_COARSE - PINM_FINE) * ((end - start) >> PINM_COARSE != 0);
    __asm__("" : "+r"(tier)); /* or gcc makes a branch of it, which would be mispredicted */
    uintptr_t cell = (uintptr_t)1 << tier, last = end - cell;
    int shift = 63 - __builtin_clzl((start - cell) ^ last);
    pinm_map_set(start, tier, extent);
    pinm_map_set(last >> shift << shift, tier, extent);
}

#endif
