#include "src/pool/heap.h"

#include <string.h>

#define HEAP_FEW_GAPS 32

void pinm_heap_init(struct pinm_heap *heap) {
    memset(heap, 0, offsetof(struct pinm_heap, bins));
    for (size_t bin = 0; bin < PINM_BINS; bin++) pinm_list_init(&heap->bins[bin]);
}

void pinm_heap_add_chunk(struct pinm_heap *heap, struct pinm_extent *anchor) {
    anchor->left = anchor->right = anchor;
    pinm_heap_list_gap(heap, anchor, pinm_gap_size(anchor));
}

/* The gaps that do not do go to the back of the bin, so that the next search need not pass them again. */
static struct pinm_extent *heap_search_bin(struct pinm_link *bin, size_t size, size_t alignment, size_t tries) {
    struct pinm_extent *found = NULL;
    struct pinm_link *link = bin->next;
    for (; link != bin && tries; link = link->next, tries--) {
        struct pinm_extent *owner = PINM_ITEM_OF(link, struct pinm_extent, gap);
        if (!pinm_gap_holds(owner, size, alignment)) continue;
        found = owner;
        break;
    }
    if (link != bin) {
        pinm_list_remove(bin);
        pinm_list_append(link, bin);
    }
    return found;
}

struct pinm_extent *pinm_heap_find_aligned(struct pinm_heap *heap, size_t size, size_t alignment, bool thorough) {
    struct pinm_extent *owner = pinm_heap_find(heap, size);
    if (owner && pinm_gap_holds(owner, size, alignment)) return owner;
    owner = pinm_heap_find(heap, size + alignment - PINM_GRAIN);
    if (owner) return owner;

    /* What is left is the few bins whose gaps may or may not do. The alternative to this search is to pin more. */
    for (size_t bin = pinm_heap_next_bin(heap, pinm_heap_bin(size)); bin; bin = pinm_heap_next_bin(heap, bin + 1)) {
        owner = heap_search_bin(&heap->bins[bin], size, alignment, thorough ? SIZE_MAX : HEAP_FEW_GAPS);
        if (owner) return owner;
    }
    return NULL;
}
