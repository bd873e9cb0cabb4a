/* The lookups that take no lock. */
#include <inttypes.h>

#include "src/registry/domain.h"

pinmem_status pinmem_region_find(pinmem_domain *domain, const void *address, pinmem_range *range) {
    struct pinm_span span = pinm_index_find(&pinm_domain(domain)->regions.index, (uintptr_t)address, NULL);
    if (range) *range = pinm_range_of(span);
    return span.size ? PINMEM_OK : pinm_region_fail_missed(address);
}

__attribute__((cold, noinline)) static pinmem_status lookup_fail_check(struct pinm_span region, unsigned allowed,
                                                                       struct pinm_span wanted, unsigned access) {
    static const char *const uses[] = {"no access", "reading", "writing", "reading and writing"};
    if (!pinm_span_holds(region, wanted)) {
        return PINM_FAIL(
            PINMEM_ERR_RANGE, "%" PRIu64 " bytes at 0x%" PRIx64 " run %" PRIu64 " past the end of the region %s",
            wanted.size, wanted.start, wanted.size - (region.start + region.size - wanted.start), PINM_SPAN(region));
    }
    return PINM_FAIL(PINMEM_ERR_PERMISSION, "the region %s allows %s, not %s; pinmem_region_set_access changes that",
                     PINM_SPAN(region), uses[allowed], uses[access & ~allowed]);
}

pinmem_status pinmem_region_check(pinmem_domain *domain, const void *ptr, size_t size, unsigned access) {
    if (access > PINM_TAG_ACCESS) return pinm_access_fail_unknown(access);
    struct pinm_span region, wanted = {(uintptr_t)ptr, size};
    uint64_t tag;
    if (!(region = pinm_index_find(&pinm_domain(domain)->regions.index, wanted.start, &tag)).size) {
        return pinm_region_fail_missed(ptr);
    }
    if (pinm_span_holds(region, wanted) && !(access & ~tag)) return PINMEM_OK;
    return lookup_fail_check(region, tag & PINM_TAG_ACCESS, wanted, access);
}
