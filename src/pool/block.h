/* Blocks: how a size becomes one, and how an address leads back to one. */
#ifndef PINM_POOL_BLOCK_H
#define PINM_POOL_BLOCK_H

#include "src/pool/heap.h"
#include "src/pool/page_map.h"

/* Small blocks come in classes, as fine as their alignment allows: steps of 64 bytes to 1 KiB, then of 256 to 4 KiB. */
#define PINM_SMALL_MAX PINM_PAGE
#define PINM_PAGE_ALIGNED_FROM (64 * PINM_KIB)
enum { PINM_CLASSES = 29 }; /* class 0 stands for a large block */

struct pinm_classes {
    unsigned char of_size[PINM_SMALL_MAX / 64 + 1];
    uint32_t size[PINM_CLASSES];
    uint32_t reciprocal[PINM_CLASSES]; /* 2^32 / size, rounded up */
    size_t page_size;                  /* the system's */
};
extern __attribute__((visibility("hidden"))) struct pinm_classes pinm_classes;

/* Fills the table, before any block exists. */
void pinm_classes_init(void);

static inline size_t pinm_class_of(size_t size) {
    return pinm_classes.of_size[(size + 63) / 64];
}

/* What a block is made from. */
struct pinm_shape {
    size_t size, alignment;
    size_t size_class;
};

static inline struct pinm_shape pinm_shape_large(size_t size) {
    size_t paged = -(size_t)(size >= PINM_PAGE_ALIGNED_FROM); /* a mask, since a branch here would be mispredicted */
    return (struct pinm_shape){
        .size = PINM_ROUND_UP(size, PINM_GRAIN + (paged & (PINM_PAGE - PINM_GRAIN))),
        .alignment = PINM_GRAIN + (paged & (pinm_classes.page_size - PINM_GRAIN)),
    };
}

/* The size is at most PINM_SIZE_MAX, and the alignment a power of two. */
struct pinm_shape pinm_shape_of(size_t size, size_t alignment);

struct pinm_block {
    struct pinm_extent *extent; /* NULL for no block */
    size_t slot;                /* 0 for a large block */
};

static inline pinm_block_state *pinm_block_state_of(struct pinm_block block) {
    return PINM_LOAD(block.extent->size_class) ? &block.extent->slots[block.slot] : &block.extent->state;
}

static inline size_t pinm_block_size(struct pinm_block block) {
    size_t size_class = PINM_LOAD(block.extent->size_class);
    return size_class ? pinm_classes.size[size_class] : PINM_LOAD(block.extent->end) - PINM_LOAD(block.extent->start);
}

static inline char *pinm_block_base(struct pinm_block block) {
    return (char *)PINM_LOAD(block.extent->start) + block.slot * pinm_classes.size[PINM_LOAD(block.extent->size_class)];
}

/* The slot around an offset into a slab. Any offset gives a slot below PINM_SLAB_SLOTS. */
static inline size_t pinm_slot_at(size_t size_class, size_t offset) {
    return (offset * pinm_classes.reciprocal[size_class] >> 32) % PINM_SLAB_SLOTS;
}

/* Makes a block the user's. Release: pairs with the loads and exchanges of a free. */
static inline void pinm_state_publish(pinm_block_state *state, unsigned char value) {
    atomic_store_explicit(state, value, memory_order_release);
}

/* False if another thread changed the state first. Needs the arena's lock, or the care that pinm_block_claim takes. */
static inline bool pinm_state_change(pinm_block_state *state, unsigned char from, unsigned char to) {
    return atomic_compare_exchange_strong(state, &from, to);
}

static inline bool pinm_block_is_live(struct pinm_block block) {
    return atomic_load(pinm_block_state_of(block)) & PINM_LIVE_MASK;
}

/* The block that would start at this address of the extent, and whether it does. */
static inline bool pinm_block_starts_at(struct pinm_block *block, size_t size_class, uintptr_t address) {
    uintptr_t start = PINM_LOAD(block->extent->start);
    block->slot = size_class ? pinm_slot_at(size_class, address - start) : 0;
    return start + (size_class ? block->slot * pinm_classes.size[size_class] : 0) == address;
}

/* Takes the block that starts at an address out of use, with no lock unless its arena's is biased. Of two racing claims
 * one wins. Returns the state that it had, or PINM_NOT_LIVE if there is no such block or it has a note. */
unsigned char pinm_block_claim(const void *address, struct pinm_block *block);

/* The live block around an address, if there is one. It is returned with its arena locked. */
struct pinm_block pinm_block_find_and_lock(const void *address);

#endif
