/* Registering, resetting and unregistering heaps. A heap's user data is what the observer knows it by. */
#include <inttypes.h>
#include <stdlib.h>

#include "src/os/callsite.h"
#include "src/os/unload.h"
#include "src/registry/domain.h"

static pinmem_status heap_resolve(struct pinmem_domain *domain, pinmem_heap heap, struct pinm_slot *slot) {
    *slot = pinm_table_at_handle(&domain->heaps, heap);
    if (!slot->leaf) {
        return PINM_FAIL(PINMEM_ERR_NOT_FOUND,
                         "no heap has the handle 0x%" PRIx64 "; it has been unregistered, or is not of this domain",
                         heap);
    }
    domain->recent_heap = pinm_slot_entry(*slot);
    return PINMEM_OK;
}

pinmem_status pinm_heap_select(struct pinmem_domain *domain, pinmem_heap heap) {
    struct pinm_slot slot;
    return heap_resolve(domain, heap, &slot);
}

static pinmem_status heap_insert(struct pinmem_domain *domain, pinmem_range range, const struct pinm_details *details,
                                 pinmem_heap *heap) {
    pinmem_status status = pinm_table_reserve(&domain->heaps, 1, true);
    if (status != PINMEM_OK) return status;
    struct pinm_span span = pinm_span_of(range), obstacle;
    enum pinm_index_result result = pinm_table_stage_insert(&domain->heaps, span, 0, details, NULL, heap, &obstacle);
    if (result != PINM_INDEX_DONE) return pinm_span_fail_refused("heap", span, result, &obstacle);
    pinm_table_settle(&domain->heaps, true);
    if (domain->observer) {
        domain->heaps.details[pinm_handle_seat(*heap)].user_data =
            domain->observer->heap_register(domain->observed_as, range.ptr, range.size, details->name);
    }
    return PINMEM_OK;
}

pinmem_status pinm_heap_register_at(pinmem_domain *domain, pinmem_range range, const char *name, pinmem_heap *heap,
                                    const void *site) {
    if (!heap) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot register a heap: the output pointer is NULL");
    *heap = 0;
    if (!pinm_span_is_valid(pinm_span_of(range))) return pinm_span_fail_invalid("heap", pinm_span_of(range));
    (void)pinm_unload_watch();
    struct pinm_details details = {0};
    pinmem_status status = pinm_name_copy(name, &details.name);
    if (status == PINMEM_OK) status = pinm_domain_enter(domain = pinm_domain(domain));
    if (status == PINMEM_OK) {
        if (domain->keeps_sites) details.site = site;
        status = pinm_domain_leave(domain, heap_insert(domain, range, &details, heap));
    }
    if (status != PINMEM_OK) free(details.name);
    return status;
}

pinmem_status pinmem_heap_register(pinmem_domain *domain, const void *ptr, size_t size, const char *name,
                                   pinmem_heap *heap) {
    return pinm_heap_register_at(domain, (pinmem_range){ptr, size}, name, heap, PINM_CALLSITE_HERE());
}

static pinmem_status heap_empty(struct pinmem_domain *domain, pinmem_heap heap, bool unregister) {
    pinmem_status status = pinm_domain_enter(domain);
    if (status != PINMEM_OK) return status;
    struct pinm_slot slot;
    status = heap_resolve(domain, heap, &slot);
    if (status != PINMEM_OK) return pinm_domain_leave(domain, status);

    pinm_index_stage_clear(&domain->regions.index, domain->recent_heap.span, PINM_TAG_IN_HEAP);
    pinm_table_settle(&domain->regions, true);
    if (domain->observer) {
        (unregister ? domain->observer->heap_unregister : domain->observer->heap_reset)(
            domain->observed_as, pinm_table_details(&domain->heaps, domain->recent_heap.tag).user_data);
    }
    if (unregister) {
        pinm_index_stage_remove(&domain->heaps.index, slot);
        pinm_table_settle(&domain->heaps, true);
        domain->recent_heap.tag = 0;
    }
    return pinm_domain_leave(domain, PINMEM_OK);
}

pinmem_status pinmem_heap_reset(pinmem_domain *domain, pinmem_heap heap) {
    return heap_empty(pinm_domain(domain), heap, false);
}

pinmem_status pinmem_heap_unregister(pinmem_domain *domain, pinmem_heap heap) {
    return heap_empty(pinm_domain(domain), heap, true);
}
