/* Registering, changing and unregistering regions. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/os/callsite.h"
#include "src/registry/domain.h"
#include "src/registry/hints.h"

/* The calls for batches are compiled twice: a batch of one, the usual call, sheds the loops and the hints. */
#define REGIONS_INLINE static inline __attribute__((always_inline))

static size_t regions_stride(size_t left) {
    return left < PINM_HINTS_MAX ? left : PINM_HINTS_MAX;
}

pinmem_status pinm_regions_fail_at(pinmem_status status, size_t index, size_t count) {
    return count == 1 ? status : PINM_FAIL(status, "index %zu of %zu: %s", index, count, pinmem_last_error());
}

static pinmem_status regions_check_array(const void *array, size_t count) {
    if (count > PINMEM_REGIONS_MAX) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "a batch of %zu regions is more than the %u that a domain can hold",
                         count, PINMEM_REGIONS_MAX);
    }
    if (count && !array) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the batch has %zu regions but a NULL array", count);
    return PINMEM_OK;
}

REGIONS_INLINE pinmem_status regions_stage_insert(struct pinm_table *table, const struct pinm_span *heap,
                                                  const pinmem_range *ranges, size_t count, pinmem_region *handles,
                                                  const struct pinm_details *details, struct pinm_leaf *hint) {
    unsigned flags = PINM_TAG_ACCESS | (heap ? PINM_TAG_IN_HEAP : 0);
    struct pinm_hints hints;
    for (size_t i = 0; i < count; i++) {
        if (i % PINM_HINTS_MAX == 0 && count > 1) {
            size_t stride = regions_stride(count - i);
            for (size_t k = 0; k < stride; k++) hints.addresses[k] = (uintptr_t)ranges[i + k].ptr;
            pinm_hints_find(&hints, &table->index, stride);
        }
        if (count > 1) hint = pinm_hints_take(&hints, i % PINM_HINTS_MAX);
        struct pinm_span span = pinm_span_of(ranges[i]), obstacle;
        pinmem_status status = pinm_span_check_region(span, heap);
        if (status != PINMEM_OK) return pinm_regions_fail_at(status, i, count);
        uint64_t handle;
        enum pinm_index_result result = pinm_table_stage_insert(table, span, flags, details, hint, &handle, &obstacle);
        if (result != PINM_INDEX_DONE) {
            return pinm_regions_fail_at(pinm_span_fail_refused("region", span, result, &obstacle), i, count);
        }
        if (handles) handles[i] = handle;
    }
    return PINMEM_OK;
}

REGIONS_INLINE pinmem_status regions_insert(struct pinmem_domain *domain, pinmem_heap heap, const pinmem_range *ranges,
                                            size_t count, pinmem_region *handles, const void *site,
                                            struct pinm_leaf *hint) {
    pinmem_status status = PINMEM_OK;
    if (heap && heap != pinm_tag_handle(domain->recent_heap.tag)) status = pinm_heap_select(domain, heap);
    if (status != PINMEM_OK || !count) return status;
    status = pinm_table_reserve(&domain->regions, count, domain->keeps_sites);
    if (status != PINMEM_OK) return status;

    struct pinm_details details = {.site = site};
    status = regions_stage_insert(&domain->regions, heap ? &domain->recent_heap.span : NULL, ranges, count, handles,
                                  domain->keeps_sites ? &details : NULL, hint);
    pinm_table_settle(&domain->regions, status == PINMEM_OK);
    if (status == PINMEM_OK && domain->observer) {
        void *observed = heap ? pinm_table_details(&domain->heaps, domain->recent_heap.tag).user_data : NULL;
        for (size_t i = 0; i < count; i++) {
            domain->observer->region_register(domain->observed_as, observed, ranges[i].ptr, ranges[i].size);
        }
    }
    return status;
}

REGIONS_INLINE pinmem_status regions_register(pinmem_domain *domain, pinmem_heap heap, const pinmem_range *ranges,
                                              size_t count, pinmem_region *handles, const void *site) {
    domain = pinm_domain(domain);
    struct pinm_leaf *hint =
        count == 1 && ranges ? pinm_index_hint(&domain->regions.index, (uintptr_t)ranges->ptr) : NULL;
    pinmem_status status = regions_check_array(ranges, count);
    if (status == PINMEM_OK) status = pinm_domain_enter(domain);
    if (status == PINMEM_OK)
        status = pinm_domain_leave(domain, regions_insert(domain, heap, ranges, count, handles, site, hint));
    if (status != PINMEM_OK && handles && count <= PINMEM_REGIONS_MAX) memset(handles, 0, count * sizeof *handles);
    return status;
}

pinmem_status pinm_regions_register_at(pinmem_domain *domain, pinmem_heap heap, const pinmem_range *ranges,
                                       size_t count, pinmem_region *handles, const void *site) {
    return count == 1 ? regions_register(domain, heap, ranges, 1, handles, site)
                      : regions_register(domain, heap, ranges, count, handles, site);
}

pinmem_status pinmem_regions_register(pinmem_domain *domain, pinmem_heap heap, const pinmem_range *ranges, size_t count,
                                      pinmem_region *handles) {
    return pinm_regions_register_at(domain, heap, ranges, count, handles, PINM_CALLSITE_HERE());
}

/* Where the region would start. */
static inline uint64_t region_start(const struct pinm_table *table, pinmem_region_ref ref) {
    if (ref.kind == PINMEM_REF_POINTER) return (uintptr_t)ref.pointer;
    return ref.kind == PINMEM_REF_HANDLE ? pinm_table_start(table, ref.handle) : PINM_TREE_END;
}

/* Before the lock is taken. A handle cannot be followed until then. */
static inline struct pinm_leaf *region_hint(const struct pinmem_domain *domain, pinmem_region_ref ref) {
    return ref.kind == PINMEM_REF_POINTER ? pinm_index_hint(&domain->regions.index, (uintptr_t)ref.pointer) : NULL;
}

static inline bool region_is_named_by(struct pinm_entry entry, pinmem_region_ref ref) {
    return ref.kind == PINMEM_REF_POINTER ? entry.span.start == (uintptr_t)ref.pointer
                                          : pinm_tag_handle(entry.tag) == ref.handle;
}

__attribute__((cold)) static pinmem_status region_fail_unknown(const struct pinm_table *table, pinmem_region_ref ref) {
    if (ref.kind != PINMEM_REF_POINTER && ref.kind != PINMEM_REF_HANDLE) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "the reference is of unknown kind %d; make it with pinmem_ref_pointer or pinmem_ref_handle",
                         (int)ref.kind);
    }
    struct pinm_entry shown;
    bool found = (shown.span = pinm_index_find(&table->index, region_start(table, ref), &shown.tag)).size;
    if (found && region_is_named_by(shown, ref)) {
        return PINM_FAIL(PINMEM_ERR_NOT_FOUND, "the region %s is named twice in the batch; name it once",
                         PINM_SPAN(shown.span));
    }
    if (ref.kind == PINMEM_REF_HANDLE) {
        return PINM_FAIL(PINMEM_ERR_NOT_FOUND,
                         "no region has the handle 0x%" PRIx64 "; it has been unregistered, or is not of this domain",
                         ref.handle);
    }
    if (found) {
        return PINM_FAIL(PINMEM_ERR_NOT_FOUND, "%p is inside the region %s; pass the region's start", ref.pointer,
                         PINM_SPAN(shown.span));
    }
    return PINM_FAIL(PINMEM_ERR_NOT_FOUND, "no region starts at %p; it has been unregistered, or is not of this domain",
                     ref.pointer);
}

REGIONS_INLINE pinmem_status region_resolve(struct pinm_table *table, pinmem_region_ref ref, struct pinm_leaf *hint,
                                            struct pinm_slot *slot) {
    *slot = pinm_index_at(&table->index, region_start(table, ref), hint);
    if (slot->leaf && region_is_named_by(pinm_slot_entry(*slot), ref)) return PINMEM_OK;
    return region_fail_unknown(table, ref);
}

REGIONS_INLINE pinmem_status regions_stage_remove(struct pinm_table *table, const pinmem_region_ref *refs, size_t count,
                                                  struct pinm_leaf *hint) {
    struct pinm_hints hints;
    for (size_t i = 0; i < count; i++) {
        if (i % PINM_HINTS_MAX == 0 && count > 1) {
            size_t stride = regions_stride(count - i);
            for (size_t k = 0; k < stride; k++) hints.addresses[k] = region_start(table, refs[i + k]);
            pinm_hints_find(&hints, &table->index, stride);
        }
        if (count > 1) hint = pinm_hints_take(&hints, i % PINM_HINTS_MAX);
        struct pinm_slot slot;
        pinmem_status status = region_resolve(table, refs[i], hint, &slot);
        if (status != PINMEM_OK) return pinm_regions_fail_at(status, i, count);
        pinm_index_stage_remove(&table->index, slot);
    }
    return PINMEM_OK;
}

REGIONS_INLINE pinmem_status regions_unregister(pinmem_domain *domain, const pinmem_region_ref *refs, size_t count) {
    domain = pinm_domain(domain);
    struct pinm_leaf *hint = count == 1 && refs ? region_hint(domain, *refs) : NULL;
    pinmem_status status = regions_check_array(refs, count);
    if (status == PINMEM_OK) status = pinm_domain_enter(domain);
    if (status != PINMEM_OK) return status;
    status = regions_stage_remove(&domain->regions, refs, count, hint);
    if (status == PINMEM_OK && domain->observer) {
        for (size_t i = 0; i < count; i++) {
            domain->observer->region_unregister(domain->observed_as,
                                                (const void *)region_start(&domain->regions, refs[i]));
        }
    }
    pinm_table_settle(&domain->regions, status == PINMEM_OK);
    return pinm_domain_leave(domain, status);
}

pinmem_status pinmem_regions_unregister(pinmem_domain *domain, const pinmem_region_ref *refs, size_t count) {
    return count == 1 ? regions_unregister(domain, refs, 1) : regions_unregister(domain, refs, count);
}

pinmem_range pinm_region_range(pinmem_domain *domain, pinmem_region_ref ref) {
    if (pinm_domain_enter(domain = pinm_domain(domain)) != PINMEM_OK) return (pinmem_range){NULL, 0};
    struct pinm_entry region;
    region.span = pinm_index_find(&domain->regions.index, region_start(&domain->regions, ref), &region.tag);
    pinm_domain_leave(domain, PINMEM_OK);
    return region.span.size && region_is_named_by(region, ref) ? pinm_range_of(region.span) : (pinmem_range){NULL, 0};
}

bool pinm_regions_meet(pinmem_domain *domain, pinmem_range range) {
    if (pinm_domain_enter(domain = pinm_domain(domain)) != PINMEM_OK) return false;
    struct pinm_span span = pinm_span_of(range);
    struct pinm_slot slot = pinm_index_at(&domain->regions.index, span.start, NULL);
    if (!slot.leaf) slot = pinm_index_next(&domain->regions.index, span.start);
    bool met = slot.leaf && pinm_slot_entry(slot).span.start < span.start + span.size;
    pinm_domain_leave(domain, PINMEM_OK);
    return met;
}

/* Locks the domain and finds the region, unless it fails. */
static pinmem_status region_enter(struct pinmem_domain *domain, pinmem_region_ref ref, struct pinm_slot *slot) {
    struct pinm_leaf *hint = region_hint(domain, ref);
    pinmem_status status = pinm_domain_enter(domain);
    if (status != PINMEM_OK) return status;
    status = region_resolve(&domain->regions, ref, hint, slot);
    return status == PINMEM_OK ? status : pinm_domain_leave(domain, status);
}

pinmem_status pinmem_region_resize(pinmem_domain *domain, pinmem_region_ref ref, size_t size) {
    struct pinm_slot slot;
    pinmem_status status = region_enter(domain = pinm_domain(domain), ref, &slot);
    if (status != PINMEM_OK) return status;
    struct pinm_entry region = pinm_slot_entry(slot);
    struct pinm_span span = {region.span.start, size}, heap, obstacle;
    bool in_heap =
        region.tag & PINM_TAG_IN_HEAP && (heap = pinm_index_find(&domain->heaps.index, span.start, NULL)).size;
    status = pinm_span_check_region(span, in_heap ? &heap : NULL);
    if (status == PINMEM_OK && !pinm_index_resize(&domain->regions.index, slot, size, &obstacle)) {
        status = pinm_span_fail_refused("region", span, PINM_INDEX_OVERLAP, &obstacle);
    }
    if (status == PINMEM_OK && domain->observer) {
        domain->observer->region_resize(domain->observed_as, (const void *)span.start, size);
    }
    return pinm_domain_leave(domain, status);
}

/* Trades *name for the region's old one. */
static pinmem_status region_swap_name(struct pinmem_domain *domain, pinmem_region_ref ref, char **name) {
    struct pinm_slot slot;
    pinmem_status status = region_enter(domain, ref, &slot);
    if (status != PINMEM_OK) return status;
    struct pinm_details *details = pinm_table_edit(&domain->regions, slot);
    if (!details) return pinm_domain_leave(domain, PINM_FAIL_METADATA("a name"));
    char *old = details->name;
    details->name = *name;
    if (domain->observer) {
        domain->observer->region_name(domain->observed_as, (const void *)pinm_slot_entry(slot).span.start, *name);
    }
    *name = old;
    return pinm_domain_leave(domain, PINMEM_OK);
}

pinmem_status pinmem_region_set_name(pinmem_domain *domain, pinmem_region_ref ref, const char *name) {
    char *copy;
    pinmem_status status = pinm_name_copy(name, &copy);
    if (status == PINMEM_OK) status = region_swap_name(pinm_domain(domain), ref, &copy);
    free(copy);
    return status;
}

pinmem_status pinmem_region_set_access(pinmem_domain *domain, pinmem_region_ref ref, unsigned access) {
    if (access > PINM_TAG_ACCESS) return pinm_access_fail_unknown(access);
    struct pinm_slot slot;
    pinmem_status status = region_enter(domain = pinm_domain(domain), ref, &slot);
    if (status != PINMEM_OK) return status;
    struct pinm_entry region = pinm_slot_entry(slot);
    pinm_slot_set_tag(slot, (region.tag & ~(uint64_t)PINM_TAG_ACCESS) | access);
    if (domain->observer) {
        domain->observer->region_access(domain->observed_as, (const void *)region.span.start,
                                        access & PINMEM_ACCESS_READ, access & PINMEM_ACCESS_WRITE);
    }
    return pinm_domain_leave(domain, PINMEM_OK);
}

pinmem_status pinmem_region_set_user_data(pinmem_domain *domain, pinmem_region_ref ref, void *user_data) {
    struct pinm_slot slot;
    pinmem_status status = region_enter(domain = pinm_domain(domain), ref, &slot);
    if (status != PINMEM_OK) return status;
    struct pinm_details *details = pinm_table_edit(&domain->regions, slot);
    if (!details) return pinm_domain_leave(domain, PINM_FAIL_METADATA("a region's user data"));
    details->user_data = user_data;
    return pinm_domain_leave(domain, PINMEM_OK);
}
