#include "src/pool/heap.h"

#include <string.h>

void pinm_heap_init(struct pinm_heap *heap) {
    memset(heap, 0, offsetof(struct pinm_heap, bins));
    for (size_t bin = 0; bin < PINM_BINS; bin++) pinm_list_init(&heap->bins[bin]);
}

void pinm_heap_add_chunk(struct pinm_heap *heap, struct pinm_extent *anchor) {
    anchor->left = anchor->right = anchor;
    pinm_heap_list_gap(heap, anchor, pinm_gap_size(anchor));
}

struct pinm_extent *pinm_heap_find_aligned(struct pinm_heap *heap, size_t size, size_t alignment) {
    struct pinm_extent *owner = pinm_heap_find(heap, size);
    if (owner && pinm_gap_holds(owner, size, alignment)) return owner;
    owner = pinm_heap_find(heap, size + alignment - PINM_GRAIN);
    if (owner) return owner;

    /* What is left is the few bins whose gaps may or may not do. The alternative to this search is to pin more. */
    for (size_t bin = pinm_heap_next_bin(heap, pinm_heap_bin(size)); bin; bin = pinm_heap_next_bin(heap, bin + 1)) {
        PINM_LIST_EACH(link, &heap->bins[bin]) {
            owner = PINM_ITEM_OF(link, struct pinm_extent, gap);
            if (pinm_gap_holds(owner, size, alignment)) return owner;
        }
    }
    return NULL;
}
