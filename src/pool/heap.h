/* The heap: places extents in chunks by segregated fit, and merges free space at once. The caller serialises its calls.
 *
 * Free space has no descriptor of its own. Each extent owns the gap that follows it, even an empty one, and an anchor
 * owns the gap at the front of each chunk. A free therefore always merges exactly two gaps and an allocation always
 * splits one, so neither has a branch that depends on its neighbours. Those branches cannot be predicted, and they are
 * most of what a conventional two-level segregated fit costs.
 *
 * Gaps are binned by size, 32 bins to a power of two, and a bitmap finds the next bin that holds one. */
#ifndef PINM_POOL_HEAP_H
#define PINM_POOL_HEAP_H

#include "src/os/clock.h"
#include "src/pool/extent.h"

/* Every start and size is a multiple of the grain. */
#define PINM_GRAIN ((size_t)256)
#define PINM_SIZE_MAX ((size_t)1 << 46)

enum { PINM_BIN_BITS = 5, PINM_BIN_WORDS = 18, PINM_BINS = 64 * PINM_BIN_WORDS };

struct pinm_heap {
    struct pinm_extent *spare;              /* unused descriptors, through `right` */
    uint64_t bins_used[PINM_BIN_WORDS + 1]; /* bin 0 holds empty gaps, and its bit means nothing */
    struct pinm_link bins[PINM_BINS];
};

void pinm_heap_init(struct pinm_heap *heap);

/* An anchor's `end` is its chunk's first byte and its `start` is the chunk's end, which closes the ring. */
void pinm_heap_add_chunk(struct pinm_heap *heap, struct pinm_extent *anchor);

/* Finds a gap that holds the size at the alignment, also among those that pinm_heap_find passes over. Unless it is
 * `thorough` it tries only a few of those in each bin, and others the next time. */
struct pinm_extent *pinm_heap_find_aligned(struct pinm_heap *heap, size_t size, size_t alignment, bool thorough);

static inline size_t pinm_gap_size(const struct pinm_extent *owner) {
    return PINM_LOAD(owner->right->start) - PINM_LOAD(owner->end);
}

static inline uintptr_t pinm_gap_aligned_start(const struct pinm_extent *owner, size_t alignment) {
    return PINM_ROUND_UP(PINM_LOAD(owner->end), alignment);
}

static inline bool pinm_gap_holds(const struct pinm_extent *owner, size_t size, size_t alignment) {
    return pinm_gap_aligned_start(owner, alignment) + size <= PINM_LOAD(owner->right->start);
}

static inline bool pinm_gap_is_whole_chunk(const struct pinm_extent *owner) {
    return owner->right == owner;
}

static inline size_t pinm_heap_bin(size_t size) {
    size_t shift = (size_t)(63 ^ (unsigned)__builtin_clzl((size | PINM_GRAIN << PINM_BIN_BITS) >> PINM_BIN_BITS));
    return ((shift - (size_t)__builtin_ctzl(PINM_GRAIN)) << PINM_BIN_BITS) + (size >> shift);
}

static inline void pinm_heap_list_gap(struct pinm_heap *heap, struct pinm_extent *owner, size_t size) {
    size_t bin = pinm_heap_bin(size);
    owner->bin = (uint16_t)bin;
    pinm_list_add_after(&heap->bins[bin], &owner->gap);
    heap->bins_used[bin / 64] |= UINT64_C(1) << bin % 64;
}

static inline void pinm_heap_unlist_gap(struct pinm_heap *heap, struct pinm_extent *owner) {
    size_t bin = owner->bin;
    heap->bins_used[bin / 64] &= ~((uint64_t)pinm_list_remove(&owner->gap) << bin % 64);
}

/* The first bin from this one on that holds a gap, or 0. It looks at two words at once, because a branch on whether
 * the first has one would be mispredicted. */
static inline size_t pinm_heap_next_bin(const struct pinm_heap *heap, size_t bin) {
    for (; PINM_LIKELY(bin < PINM_BINS); bin += 64) {
        const uint64_t *words = &heap->bins_used[bin / 64];
        uint64_t bits = words[0] >> bin % 64 | words[1] << 1 << (63 - bin % 64);
        if (PINM_LIKELY(bits)) return bin + (size_t)__builtin_ctzl(bits);
    }
    return 0;
}

/* The owner of a gap from the first bin whose gaps all have this size, or NULL. */
static inline struct pinm_extent *pinm_heap_find(struct pinm_heap *heap, size_t size) {
    size_t bin = pinm_heap_next_bin(heap, pinm_heap_bin(size - PINM_GRAIN) + 1);
    return PINM_LIKELY(bin) ? PINM_ITEM_OF(heap->bins[bin].next, struct pinm_extent, gap) : NULL;
}

/* Makes a spare descriptor into the extent [start, end) in the owner's gap. What lies before `start` stays with the
 * owner, in no bin: the caller lists it if it is large enough to be of use. */
static inline struct pinm_extent *pinm_heap_carve(struct pinm_heap *heap, struct pinm_extent *owner, uintptr_t start,
                                                  uintptr_t end) {
    struct pinm_extent *extent = heap->spare, *right = owner->right;
    size_t rest = PINM_LOAD(right->start) - end;
    heap->spare = extent->right; /* NOLINT(clang-analyzer-core.NullDereference): callers see to a spare */
    pinm_heap_unlist_gap(heap, owner);
    pinm_list_init(&owner->gap);
    owner->bin = 0;
    owner->right = right->left = extent;
    extent->left = owner;
    extent->right = right;
    PINM_STORE(extent->start, start);
    PINM_STORE(extent->end, end);
    pinm_heap_list_gap(heap, extent, rest);
    return extent;
}

static inline void pinm_heap_release(struct pinm_heap *heap, struct pinm_extent *extent, uint32_t freed_at) {
    struct pinm_extent *left = extent->left, *right = extent->right;
    size_t merged = PINM_LOAD(right->start) - PINM_LOAD(left->end);
    pinm_heap_unlist_gap(heap, extent);
    pinm_heap_unlist_gap(heap, left);
    left->right = right;
    right->left = left;
    pinm_heap_list_gap(heap, left, merged);
    extent->right = heap->spare;
    heap->spare = extent;
    if (left == right) left->freed_at = freed_at ? freed_at : pinm_clock_seconds();
}

#endif
