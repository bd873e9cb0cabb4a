#include "src/pool/block.h"

#include <unistd.h>

#include "src/pool/arena.h"

struct pinm_classes pinm_classes;

void pinm_classes_init(void) {
    uint32_t size = 0;
    for (unsigned size_class = 1, step = 0; size_class < PINM_CLASSES; size_class++) {
        size += size < PINM_KIB ? 64 : (uint32_t)PINM_GRAIN;
        pinm_classes.size[size_class] = size;
        pinm_classes.reciprocal[size_class] = UINT32_MAX / size + 1;
        for (; step <= size / 64; step++) pinm_classes.of_size[step] = (unsigned char)size_class;
    }
    pinm_classes.page_size = (size_t)sysconf(_SC_PAGESIZE);
}

struct pinm_shape pinm_shape_of(size_t size, size_t alignment) {
    /* Slabs start on a page, so a class whose size is a multiple of the alignment has all its slots aligned. */
    size_t padded = PINM_ROUND_UP(PINM_MAX(size, 1), alignment);
    if (padded <= PINM_SMALL_MAX) {
        size_t size_class = pinm_class_of(padded);
        return (struct pinm_shape){pinm_classes.size[size_class], PINM_PAGE, size_class};
    }
    struct pinm_shape shape = pinm_shape_large(PINM_MAX(size, PINM_PAGE));
    shape.alignment = PINM_MAX(shape.alignment, alignment);
    return shape;
}

unsigned char pinm_block_claim(const void *address, struct pinm_block *block) {
    struct pinm_extent *extent = block->extent = pinm_map_get_start((uintptr_t)address);
    if (!extent) return PINM_NOT_LIVE;
    size_t size_class = PINM_LOAD(extent->size_class);
    if (!pinm_block_starts_at(block, size_class, (uintptr_t)address)) return PINM_NOT_LIVE;
    pinm_block_state *state = size_class ? &extent->slots[block->slot] : &extent->state;
    unsigned char was = PINM_LOAD(*state);
    if ((was != PINM_LIVE && was != PINM_LIVE_HEAP) || !pinm_state_change(state, was, PINM_CLAIMED))
        return PINM_NOT_LIVE;

    /* A thread with the bias frees by a plain load and store. If it gets the bias after this test, it sees the claim.
     * If it had it before, it may have loaded the state first, and then its store shows here, and it has won. */
    if (pinm_lock_is_biased(&extent->arena->lock)) {
        pinm_lock(&extent->arena->lock);
        pinm_unlock(&extent->arena->lock);
    }
    if (PINM_LOAD(*state) != PINM_CLAIMED) return PINM_NOT_LIVE;

    /* A bad pointer may have led to an extent that another thread was reusing. */
    struct pinm_block again = *block;
    if (PINM_LOAD(extent->size_class) == size_class && pinm_block_starts_at(&again, size_class, (uintptr_t)address) &&
        again.slot == block->slot)
        return was;
    pinm_state_publish(state, was);
    return PINM_NOT_LIVE;
}

static struct pinm_block block_live_in(struct pinm_extent *extent, uintptr_t address) {
    uintptr_t start = PINM_LOAD(extent->start);
    struct pinm_block block = {extent, pinm_slot_at(PINM_LOAD(extent->size_class), address - start)};
    bool live = address >= start && address < PINM_LOAD(extent->end) && pinm_block_is_live(block);
    return live ? block : (struct pinm_block){0};
}

static struct pinm_block block_probe(uintptr_t cell, unsigned tier, uintptr_t address) {
    pinm_map_entry *leaf = pinm_map_leaf(cell);
    struct pinm_extent *extent = leaf ? pinm_map_get(leaf, cell, tier) : NULL;
    if (!extent || !block_live_in(extent, address).extent) return (struct pinm_block){0};
    /* A stale entry's extent may have been changing under that look. */
    pinm_arena_lock(extent->arena);
    struct pinm_block block = block_live_in(extent, address);
    if (!block.extent) pinm_arena_unlock(extent->arena);
    return block;
}

/* Finds a block of the tier whose size has no more than `size_bits`. See page_map.h. */
static struct pinm_block block_search(uintptr_t address, unsigned tier, unsigned size_bits) {
    struct pinm_block block = block_probe(address, tier, address);
    /* Rounding down starts from the cell before, because this one may be a block's partial last. */
    for (unsigned bits = tier; !block.extent && bits <= size_bits; bits++) {
        block = block_probe((address - ((uintptr_t)1 << tier)) >> bits << bits, tier, address);
        if (!block.extent) block = block_probe(((address >> bits) + 1) << bits, tier, address);
    }
    return block;
}

struct pinm_block pinm_block_find_and_lock(const void *address) {
    struct pinm_block block = block_search((uintptr_t)address, PINM_FINE, PINM_COARSE);
    return block.extent ? block : block_search((uintptr_t)address, PINM_COARSE, PINM_MAP_BITS - 1);
}
