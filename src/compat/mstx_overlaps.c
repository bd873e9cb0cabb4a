#include "src/compat/mstx_overlaps.h"

#include <string.h>

#include "src/registry/domain.h"

static uint64_t overlaps_last_handle = PINM_HANDLE_MAX;

bool pinm_mstx_is_listed(uint64_t handle) {
    return handle > PINM_HANDLE_MAX;
}

struct pinm_mstx_overlap *pinm_mstx_overlap_find(struct pinm_mstx_overlaps *list, pinmem_region_ref ref, bool is_heap) {
    for (size_t i = list->count; i--;) {
        struct pinm_mstx_overlap *item = &list->items[i];
        bool named = ref.kind == PINMEM_REF_POINTER ? item->range.ptr == ref.pointer
                                                    : ref.kind == PINMEM_REF_HANDLE && item->handle == ref.handle;
        if (named && item->is_heap == is_heap) return item;
    }
    return NULL;
}

pinmem_status pinm_mstx_overlap_add(struct pinm_mstx_overlaps *list, pinmem_domain *domain,
                                    struct pinm_mstx_overlap item, uint64_t *handle) {
    *handle = 0;
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        struct pinm_mstx_overlap *items = realloc(list->items, capacity * sizeof *items);
        if (!items) return PINM_FAIL_METADATA("an overlapping range");
        list->items = items;
        list->capacity = capacity;
    }
    *handle = item.handle = ++overlaps_last_handle;
    list->items[list->count++] = item;
    if (list->count <= PINM_MSTX_OVERLAPS_MAX) return PINMEM_OK;

    struct pinm_mstx_overlap *oldest = &list->items[list->items[0].handle == item.heap]; /* but not the item's heap */
    struct pinm_span span = pinm_span_of(oldest->range);
    pinm_mstx_overlap_remove(list, domain, oldest);
    return PINM_FAIL(
        PINMEM_ERR_LIMIT,
        "the domain has over %d overlapping ranges, so the oldest, %s, is forgotten; unregister those that "
        "are out of use",
        PINM_MSTX_OVERLAPS_MAX, PINM_SPAN(span));
}

/* A region whose heap has been unregistered has left the registry already. */
static void overlap_hide(pinmem_domain *domain, const struct pinm_mstx_overlap *item) {
    pinmem_region_ref ref = pinmem_ref_handle(item->shown);
    if (item->shown && pinm_region_range(domain, ref).size) pinmem_regions_unregister(domain, &ref, 1);
}

void pinm_mstx_overlap_remove(struct pinm_mstx_overlaps *list, pinmem_domain *domain, struct pinm_mstx_overlap *item) {
    struct pinm_mstx_overlap gone = *item;
    memmove(item, item + 1, (size_t)(list->items + --list->count - item) * sizeof *item);
    overlap_hide(domain, &gone);
    if (gone.shown) pinm_mstx_overlaps_admit(list, domain, gone.range);
    if (gone.is_heap) pinm_mstx_overlaps_drop_heap(list, domain, gone.handle);
}

void pinm_mstx_overlaps_drop_heap(struct pinm_mstx_overlaps *list, pinmem_domain *domain, uint64_t heap) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].heap == heap) {
            overlap_hide(domain, &list->items[i]);
        } else {
            list->items[kept++] = list->items[i];
        }
    }
    list->count = kept;
    pinm_mstx_overlaps_admit(list, domain, (pinmem_range){NULL, SIZE_MAX});
}

static bool overlap_meets(pinmem_range one, pinmem_range other) {
    return (uintptr_t)one.ptr < (uintptr_t)other.ptr + other.size &&
           (uintptr_t)other.ptr < (uintptr_t)one.ptr + one.size;
}

void pinm_mstx_overlaps_admit(struct pinm_mstx_overlaps *list, pinmem_domain *domain, pinmem_range freed) {
    pinmem_range taken = {NULL, 0}; /* spares each duplicate of it a search */
    for (size_t i = 0; i < list->count; i++) {
        struct pinm_mstx_overlap *item = &list->items[i];
        if (item->shown || item->is_heap || !overlap_meets(item->range, freed) || overlap_meets(item->range, taken) ||
            pinm_regions_meet(domain, item->range)) {
            continue;
        }
        pinmem_heap heap = pinm_mstx_is_listed(item->heap) ? 0 : item->heap;
        if (pinm_regions_register_at(domain, heap, &item->range, 1, &item->shown, item->site) != PINMEM_OK) continue;
        pinmem_region_set_access(domain, pinmem_ref_handle(item->shown), item->access);
        taken = item->range;
    }
}
