/* The heaps and regions of an mstx domain that overlap others, which the registry does not allow.
 *
 * They wait in a list, oldest first, under handles of the list's own. A waiting region enters the registry when its
 * bytes fall free, and stays on the list to keep its handle. Any region that starts where a listed one does is listed
 * too, so the newest at an address is always the last on the list. A listed heap never enters the registry: its
 * regions are all listed, and belong to no heap there.
 *
 * Real callers have few at a time, so the list is searched from end to end, and has a limit. */
#ifndef PINM_COMPAT_MSTX_OVERLAPS_H
#define PINM_COMPAT_MSTX_OVERLAPS_H

#include <stdbool.h>

#include <pinmem/registry.h>

#define PINM_MSTX_OVERLAPS_MAX 4096

struct pinm_mstx_overlap {
    uint64_t handle;
    pinmem_range range;
    uint64_t heap;       /* a region's: the registry's handle, the list's, or 0 */
    pinmem_region shown; /* 0 while it waits */
    const void *site;
    unsigned access;
    bool is_heap;
};

/* All zeroes is an empty list. */
struct pinm_mstx_overlaps {
    struct pinm_mstx_overlap *items;
    size_t count, capacity;
};

/* Whether the handle is a list's and not the registry's. */
bool pinm_mstx_is_listed(uint64_t handle);

/* The newest heap or region that the reference names, or NULL. Good until the list changes. */
struct pinm_mstx_overlap *pinm_mstx_overlap_find(struct pinm_mstx_overlaps *list, pinmem_region_ref ref, bool is_heap);

/* Lists the item, and gives its handle. LIMIT says that it has taken the place of the oldest. NO_MEMORY gives 0. */
pinmem_status pinm_mstx_overlap_add(struct pinm_mstx_overlaps *list, pinmem_domain *domain,
                                    struct pinm_mstx_overlap item, uint64_t *handle);

/* Takes an item off the list and out of the registry, a heap with its regions. */
void pinm_mstx_overlap_remove(struct pinm_mstx_overlaps *list, pinmem_domain *domain, struct pinm_mstx_overlap *item);

/* The same for the regions of a heap that has gone. */
void pinm_mstx_overlaps_drop_heap(struct pinm_mstx_overlaps *list, pinmem_domain *domain, uint64_t heap);

/* Lets in the waiting regions for which these bytes have made room. */
void pinm_mstx_overlaps_admit(struct pinm_mstx_overlaps *list, pinmem_domain *domain, pinmem_range freed);

#endif
