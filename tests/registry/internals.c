#include "tests/registry/internals.h"

#include "src/registry/domain.h"
#include "src/registry/report.h"

bool UseSearch(unsigned version) {
    const struct pinm_search *search = pinm_search_version(version);
    if (search) __atomic_store_n(&pinm_search, search, __ATOMIC_RELAXED);
    return search;
}

size_t RegionBytes(pinmem_domain *domain) {
    const struct pinm_table *table = &pinm_domain(domain)->regions;
    return table->index.tree.slabs.bytes + (table->seats_capacity + table->vacant_capacity) * sizeof(uint64_t) +
           table->details_capacity * sizeof(struct pinm_details);
}

void AgeNextSeat(pinmem_domain *domain, unsigned left) {
    uint64_t *next = &domain->regions.vacant[domain->regions.vacant_count - 1];
    *next = PINM_HANDLE_MAX + 1 - (uint64_t)left * PINMEM_REGIONS_MAX + pinm_handle_seat(*next);
}

size_t SizeAndAccessAt(pinmem_domain *domain, uint64_t address, unsigned *access) {
    uint64_t tag = 0;
    size_t size = pinm_index_find(&domain->regions.index, address, &tag).size;
    *access = tag & PINM_TAG_ACCESS;
    return size;
}

void ReportRegistry(FILE *out) {
    pinm_registry_report(out);
}
