/* mstx's heaps, regions and permissions. */
#include <inttypes.h>

#include "src/compat/mstx_domain.h"
#include "src/os/callsite.h"
#include "src/registry/domain.h"

/* A batch goes to the registry in pieces of this many. A piece that it refuses goes again item by item. */
#define MSTX_PIECE 64

/* The handle of every heap in a careless domain. Its callers use a heap's size as a gauge, and never unregister it. */
#define MSTX_GAUGE UINT64_MAX

static pinmem_status mstx_fail_null(const char *what) {
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "%s is NULL", what);
}

static pinmem_status mstx_check_array(const char *name, const void *array, size_t count) {
    if (count <= PINMEM_REGIONS_MAX) return count && !array ? mstx_fail_null(name) : PINMEM_OK;
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "%s has %zu items, above the limit of %u; check that the count is set", name,
                     count, PINMEM_REGIONS_MAX);
}

static pinmem_status mstx_check_zero(const char *name, int value, const char *constant) {
    return value ? PINM_FAIL(PINMEM_ERR_ARGUMENT, "%s is %d; set it to %s", name, value, constant) : PINMEM_OK;
}

static void mstx_complain_at(struct pinm_mstx_call *call, pinmem_status status, size_t index, size_t count) {
    if (status != PINMEM_OK) pinm_mstx_complain(call, pinm_regions_fail_at(status, index, count));
}

static pinmem_range mstx_range(const mstxMemVirtualRangeDesc_t *desc) {
    return (pinmem_range){desc->ptr, desc->size};
}

static pinmem_region_ref mstx_ref(const mstxMemRegionRef_t *ref) {
    return (pinmem_region_ref){.kind = (pinmem_ref_kind)ref->refType, .handle = (uintptr_t)ref->handle};
}

static pinmem_status mstx_heap_add(struct pinm_mstx_domain *domain, const mstxMemHeapDesc_t *desc, uint64_t *heap,
                                   const void *site) {
    if (!desc || !desc->typeSpecificDesc) return mstx_fail_null(desc ? "typeSpecificDesc" : "desc");
    if (domain->careless) {
        *heap = MSTX_GAUGE;
        return PINMEM_OK;
    }
    pinmem_range range = mstx_range(desc->typeSpecificDesc);
    pinmem_status status = mstx_check_zero("usage", (int)desc->usage, "MSTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR");
    if (status == PINMEM_OK) status = mstx_check_zero("type", (int)desc->type, "MSTX_MEM_TYPE_VIRTUAL_ADDRESS");
    if (status == PINMEM_OK) status = pinm_heap_register_at(domain->registry, range, NULL, heap, site);
    if (status != PINMEM_ERR_OVERLAP) return status;
    return pinm_mstx_overlap_add(&domain->overlaps, domain->registry,
                                 (struct pinm_mstx_overlap){.range = range, .is_heap = true}, heap);
}

mstxMemHeapHandle_t mstxMemHeapRegister(mstxDomainHandle_t handle, mstxMemHeapDesc_t const *desc) {
    PINM_MSTX_CALL(call);
    uint64_t heap = 0;
    struct pinm_mstx_domain *domain = pinm_mstx_enter(&call, handle);
    if (domain) pinm_mstx_leave(&call, mstx_heap_add(domain, desc, &heap, PINM_CALLSITE_HERE()));
    return (mstxMemHeapHandle_t)heap;
}

static pinmem_status mstx_heap_remove(struct pinm_mstx_domain *domain, uint64_t heap) {
    if (domain->careless) return PINMEM_OK;
    struct pinm_mstx_overlap *listed = pinm_mstx_overlap_find(&domain->overlaps, pinmem_ref_handle(heap), true);
    if (listed) {
        pinm_mstx_overlap_remove(&domain->overlaps, domain->registry, listed);
        return PINMEM_OK;
    }
    pinmem_status status = pinmem_heap_unregister(domain->registry, heap);
    if (status == PINMEM_OK) pinm_mstx_overlaps_drop_heap(&domain->overlaps, domain->registry, heap);
    return status;
}

void mstxMemHeapUnregister(mstxDomainHandle_t handle, mstxMemHeapHandle_t heap) {
    PINM_MSTX_CALL(call);
    struct pinm_mstx_domain *domain = pinm_mstx_enter(&call, handle);
    if (domain) pinm_mstx_leave(&call, mstx_heap_remove(domain, (uintptr_t)heap));
}

static pinmem_status mstx_region_add(struct pinm_mstx_domain *domain, uint64_t heap, pinmem_range range,
                                     uint64_t *handle, const void *site) {
    struct pinm_mstx_overlaps *list = &domain->overlaps;
    struct pinm_mstx_overlap item = {.range = range, .heap = heap, .site = site, .access = PINM_TAG_ACCESS};
    const struct pinm_mstx_overlap *listed_heap =
        pinm_mstx_is_listed(heap) ? pinm_mstx_overlap_find(list, pinmem_ref_handle(heap), true) : NULL;
    pinmem_status status = PINMEM_OK;
    if (listed_heap) {
        struct pinm_span bounds = pinm_span_of(listed_heap->range);
        status = pinm_span_check_region(pinm_span_of(range), &bounds);
    }
    if (status == PINMEM_OK) {
        status = pinm_regions_register_at(domain->registry, listed_heap ? 0 : heap, &range, 1, &item.shown, site);
    }
    *handle = item.shown;
    if (status != PINMEM_OK && status != PINMEM_ERR_OVERLAP) return status;
    if (item.shown && !listed_heap && !pinm_mstx_overlap_find(list, pinmem_ref_pointer(range.ptr), false))
        return status;

    status = pinm_mstx_overlap_add(list, domain->registry, item, handle);
    pinmem_region_ref shown = pinmem_ref_handle(item.shown);
    if (!*handle && item.shown) pinmem_regions_unregister(domain->registry, &shown, 1);
    return status;
}

static pinmem_status mstx_regions_add(struct pinm_mstx_call *call, struct pinm_mstx_domain *domain,
                                      const mstxMemRegionsRegisterBatch_t *desc, const void *site) {
    if (!desc) return mstx_fail_null("desc");
    const mstxMemVirtualRangeDesc_t *descs = desc->regionDescArray;
    size_t count = desc->regionCount;
    uint64_t heap = domain->careless ? 0 : (uintptr_t)desc->heap;
    mstxMemRegionHandle_t *out = domain->careless || count > PINMEM_REGIONS_MAX ? NULL : desc->regionHandleArrayOut;
    pinmem_status status = mstx_check_array("regionDescArray", descs, count);
    if (status == PINMEM_OK && !domain->careless) {
        status = mstx_check_zero("regionType", (int)desc->regionType, "MSTX_MEM_TYPE_VIRTUAL_ADDRESS");
    }
    for (size_t i = 0; status != PINMEM_OK && out && i < count; i++) out[i] = NULL;
    for (size_t first = 0; status == PINMEM_OK && first < count; first += MSTX_PIECE) {
        pinmem_range ranges[MSTX_PIECE];
        pinmem_region handles[MSTX_PIECE];
        size_t piece = count - first < MSTX_PIECE ? count - first : MSTX_PIECE;
        for (size_t i = 0; i < piece; i++) ranges[i] = mstx_range(&descs[first + i]);
        bool done = piece > 1 && !domain->overlaps.count &&
                    pinm_regions_register_at(domain->registry, heap, ranges, piece, handles, site) == PINMEM_OK;
        for (size_t i = 0; i < piece; i++) {
            if (!done)
                mstx_complain_at(call, mstx_region_add(domain, heap, ranges[i], &handles[i], site), first + i, count);
            if (out) out[first + i] = (mstxMemRegionHandle_t)handles[i];
        }
    }
    return status;
}

void mstxMemRegionsRegister(mstxDomainHandle_t handle, mstxMemRegionsRegisterBatch_t const *desc) {
    PINM_MSTX_CALL(call);
    struct pinm_mstx_domain *domain = pinm_mstx_enter(&call, handle);
    if (domain) pinm_mstx_leave(&call, mstx_regions_add(&call, domain, desc, PINM_CALLSITE_HERE()));
}

static pinmem_status mstx_region_remove(struct pinm_mstx_domain *domain, pinmem_region_ref ref) {
    struct pinm_mstx_overlaps *list = &domain->overlaps;
    if (!list->count) return pinmem_regions_unregister(domain->registry, &ref, 1);
    struct pinm_mstx_overlap *listed = pinm_mstx_overlap_find(list, ref, false);
    if (listed) {
        pinm_mstx_overlap_remove(list, domain->registry, listed);
        return PINMEM_OK;
    }
    pinmem_range freed = pinm_region_range(domain->registry, ref);
    pinmem_status status = pinmem_regions_unregister(domain->registry, &ref, 1);
    if (status == PINMEM_OK) pinm_mstx_overlaps_admit(list, domain->registry, freed);
    return status;
}

static pinmem_status mstx_regions_remove(struct pinm_mstx_call *call, struct pinm_mstx_domain *domain,
                                         const mstxMemRegionsUnregisterBatch_t *desc) {
    if (!desc) return mstx_fail_null("desc");
    size_t count = desc->refCount;
    pinmem_status status = mstx_check_array("refArray", desc->refArray, count);
    for (size_t first = 0; status == PINMEM_OK && first < count; first += MSTX_PIECE) {
        pinmem_region_ref refs[MSTX_PIECE];
        size_t piece = count - first < MSTX_PIECE ? count - first : MSTX_PIECE;
        for (size_t i = 0; i < piece; i++) refs[i] = mstx_ref(&desc->refArray[first + i]);
        bool done = piece > 1 && !domain->overlaps.count &&
                    pinmem_regions_unregister(domain->registry, refs, piece) == PINMEM_OK;
        for (size_t i = 0; !done && i < piece; i++)
            mstx_complain_at(call, mstx_region_remove(domain, refs[i]), first + i, count);
    }
    return status;
}

void mstxMemRegionsUnregister(mstxDomainHandle_t handle, mstxMemRegionsUnregisterBatch_t const *desc) {
    PINM_MSTX_CALL(call);
    struct pinm_mstx_domain *domain = pinm_mstx_enter(&call, handle);
    if (domain) pinm_mstx_leave(&call, mstx_regions_remove(&call, domain, desc));
}

static pinmem_status mstx_region_permit(struct pinm_mstx_domain *domain, pinmem_region_ref ref, uint32_t flags) {
    unsigned access =
        flags & ~(unsigned)MSTX_MEM_PERMISSIONS_REGION_FLAGS_SHARED; /* the other two are the registry's */
    if (access > PINM_TAG_ACCESS) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "unknown flags 0x%" PRIx32 "; combine the MSTX_MEM_PERMISSIONS_REGION_FLAGS", flags);
    }
    struct pinm_mstx_overlap *listed = pinm_mstx_overlap_find(&domain->overlaps, ref, false);
    if (!listed) return pinmem_region_set_access(domain->registry, ref, access);
    listed->access = access;
    return listed->shown ? pinmem_region_set_access(domain->registry, pinmem_ref_handle(listed->shown), access)
                         : PINMEM_OK;
}

void mstxMemPermissionsAssign(mstxDomainHandle_t handle, mstxMemPermissionsAssignBatch_t const *desc) {
    PINM_MSTX_CALL(call);
    struct pinm_mstx_domain *domain = pinm_mstx_enter(&call, handle);
    if (!domain) return;
    pinmem_status status =
        desc ? mstx_check_array("regionDescArray", desc->regionDescArray, desc->regionCount) : mstx_fail_null("desc");
    for (size_t i = 0; status == PINMEM_OK && i < desc->regionCount; i++) {
        const mstxMemPermissionsAssignRegionsDesc_t *item = &desc->regionDescArray[i];
        mstx_complain_at(&call, mstx_region_permit(domain, mstx_ref(&item->region), item->flags), i, desc->regionCount);
    }
    pinm_mstx_leave(&call, status);
}
