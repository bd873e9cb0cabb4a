// What the tests need from inside the registry, whose headers are C only.
#pragma once

#include <pinmem/registry.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

// Switches to one of the searches that this CPU can run, from 0. False, changing nothing, if there are no more.
bool UseSearch(unsigned version);

// All that the domain has allocated for its regions, names apart.
size_t RegionBytes(pinmem_domain *domain);

// Leaves the seat that the next region will take with just this many more generations.
void AgeNextSeat(pinmem_domain *domain, unsigned left);

// What pinmem_region_check goes by, without the time that it spends on a message.
size_t SizeAndAccessAt(pinmem_domain *domain, uint64_t address, unsigned *access);

void ReportRegistry(FILE *out);

#ifdef __cplusplus
}
#endif
