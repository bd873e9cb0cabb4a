/* Describing and visiting heaps and regions. */
#include <string.h>

#include "src/os/sized.h"
#include "src/registry/domain.h"

static void describe_name(char *out, const char *name) {
    memcpy(out, name ? name : "", name ? strlen(name) + 1 : 1);
}

/* These two return the call site. */
static const void *describe_heap(const struct pinmem_domain *domain, struct pinm_entry heap, pinmem_heap_info *info) {
    struct pinm_details details = pinm_table_details(&domain->heaps, heap.tag);
    info->handle = pinm_tag_handle(heap.tag);
    info->range = pinm_range_of(heap.span);
    describe_name(info->name, details.name);
    return details.site;
}

static const void *describe_region(const struct pinmem_domain *domain, struct pinm_entry region,
                                   pinmem_region_info *info) {
    struct pinm_details details = pinm_table_details(&domain->regions, region.tag);
    struct pinm_entry heap = domain->recent_heap;
    if (!(region.tag & PINM_TAG_IN_HEAP)) {
        heap.tag = 0;
    } else if (!heap.tag || !pinm_span_holds(heap.span, region.span)) {
        heap.span = pinm_index_find(&domain->heaps.index, region.span.start, &heap.tag);
    }
    info->handle = pinm_tag_handle(region.tag);
    info->heap = pinm_tag_handle(heap.tag);
    info->range = pinm_range_of(region.span);
    info->access = region.tag & PINM_TAG_ACCESS;
    info->user_data = details.user_data;
    describe_name(info->name, details.name);
    return details.site;
}

/* Fills in `info` for the entry of the table that holds the address. */
static pinmem_status describe_at(struct pinmem_domain *domain, const struct pinm_table *table, const void *address,
                                 void *info) {
    pinmem_status status = pinm_domain_enter(domain);
    if (status != PINMEM_OK) return status;
    struct pinm_entry entry;
    bool is_heap = table == &domain->heaps;
    if ((entry.span = pinm_index_find(&table->index, (uintptr_t)address, &entry.tag)).size) {
        (void)(is_heap ? describe_heap(domain, entry, info) : describe_region(domain, entry, info));
    } else if (is_heap) {
        pinm_error_set_later("no heap of the domain holds %p", address);
        status = PINMEM_ERR_NOT_FOUND;
    } else {
        status = pinm_region_fail_missed(address);
    }
    return pinm_domain_leave(domain, status);
}

/* The same for a caller's struct of `size` bytes, where the library's has `own_size`. */
static pinmem_status describe_sized(struct pinmem_domain *domain, const struct pinm_table *table, const void *address,
                                    void *info, size_t size, size_t own_size) {
    if (!info) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot describe %p: the output pointer is NULL", address);
    union {
        pinmem_heap_info heap;
        pinmem_region_info region;
    } own;
    if (size != own_size) memset(&own, 0, sizeof own);
    pinmem_status status = describe_at(domain, table, address, size == own_size ? info : &own);
    if (status != PINMEM_OK || size != own_size)
        pinm_sized_copy(info, size, status == PINMEM_OK ? &own : NULL, own_size);
    return status;
}

pinmem_status pinmem_heap_describe_sized(pinmem_domain *domain, const void *address, pinmem_heap_info *info,
                                         size_t size) {
    domain = pinm_domain(domain);
    return describe_sized(domain, &domain->heaps, address, info, size, sizeof *info);
}

pinmem_status pinmem_region_describe_sized(pinmem_domain *domain, const void *address, pinmem_region_info *info,
                                           size_t size) {
    domain = pinm_domain(domain);
    return describe_sized(domain, &domain->regions, address, info, size, sizeof *info);
}

static bool describe_advance(struct pinm_table *table, uint64_t *cursor, struct pinm_entry *entry) {
    struct pinm_slot slot = pinm_index_next(&table->index, *cursor);
    if (!slot.leaf) return false;
    *entry = pinm_slot_entry(slot);
    *cursor = entry->span.start + 1;
    return true;
}

bool pinm_heap_describe_next(struct pinmem_domain *domain, uint64_t *cursor, pinmem_heap_info *info,
                             const void **site) {
    struct pinm_entry heap;
    pthread_mutex_lock(&domain->lock);
    bool found = describe_advance(&domain->heaps, cursor, &heap);
    if (found) *site = describe_heap(domain, heap, info);
    pthread_mutex_unlock(&domain->lock);
    return found;
}

bool pinm_region_describe_next(struct pinmem_domain *domain, uint64_t *cursor, pinmem_region_info *info,
                               const void **site) {
    struct pinm_entry region;
    pthread_mutex_lock(&domain->lock);
    bool found = describe_advance(&domain->regions, cursor, &region);
    if (found) *site = describe_region(domain, region, info);
    pthread_mutex_unlock(&domain->lock);
    return found;
}

pinmem_status pinmem_domain_visit(pinmem_domain *domain, pinmem_heap_visitor on_heap, pinmem_region_visitor on_region,
                                  void *context) {
    pinmem_status status = pinm_domain_enter(domain = pinm_domain(domain));
    if (status != PINMEM_OK) return status;
    pinm_domain_leave(domain, status);

    const void *site;
    pinmem_heap_info heap;
    for (uint64_t cursor = 0; on_heap && pinm_heap_describe_next(domain, &cursor, &heap, &site);) {
        if (on_heap(&heap, context)) return PINMEM_OK;
    }
    pinmem_region_info region;
    for (uint64_t cursor = 0; on_region && pinm_region_describe_next(domain, &cursor, &region, &site);) {
        if (on_region(&region, context)) return PINMEM_OK;
    }
    return PINMEM_OK;
}
