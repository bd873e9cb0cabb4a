// A domain of the test's own, and short forms of the registry's calls.
#pragma once

#include <pinmem/registry.h>

#include <sstream>
#include <string>
#include <vector>

#include "tests/support/status.h"

inline const void *At(uint64_t address) {
    return reinterpret_cast<const void *>(address);
}

// The size of the region that holds the address, or 0.
inline size_t SizeAt(pinmem_domain *domain, uint64_t address) {
    pinmem_range range;
    pinmem_region_find(domain, At(address), &range);
    return range.size;
}

// All that can be seen of a domain, a line for each heap and region.
inline std::string Contents(pinmem_domain *domain) {
    std::ostringstream text;
    const auto on_heap = [](const pinmem_heap_info *heap, void *out) {
        *static_cast<std::ostringstream *>(out) << "heap " << heap->range.ptr << ' ' << heap->range.size << ' '
                                                << heap->handle << ' ' << heap->name << '\n';
        return 0;
    };
    const auto on_region = [](const pinmem_region_info *region, void *out) {
        *static_cast<std::ostringstream *>(out)
            << "region " << region->range.ptr << ' ' << region->range.size << ' ' << region->handle << ' '
            << region->heap << ' ' << region->access << ' ' << region->user_data << ' ' << region->name << '\n';
        return 0;
    };
    EXPECT_OK(pinmem_domain_visit(domain, on_heap, on_region, &text));
    return text.str();
}

// `count` ranges of `size` bytes, `step` apart.
inline std::vector<pinmem_range> Ranges(uint64_t start, uint64_t step, size_t size, size_t count) {
    std::vector<pinmem_range> ranges(count);
    for (size_t i = 0; i < count; i++) ranges[i] = {At(start + i * step), size};
    return ranges;
}

inline std::vector<pinmem_region_ref> Refs(const std::vector<pinmem_range> &ranges) {
    std::vector<pinmem_region_ref> refs(ranges.size());
    for (size_t i = 0; i < ranges.size(); i++) refs[i] = pinmem_ref_pointer(ranges[i].ptr);
    return refs;
}

class InDomain : public testing::Test {
 protected:
    void SetUp() override { ASSERT_OK(pinmem_domain_open("test", &domain)); }
    void TearDown() override { EXPECT_OK(pinmem_domain_close(domain)); }

    pinmem_heap Heap(uint64_t start, size_t size, const char *name = nullptr) {
        pinmem_heap heap = 0;
        EXPECT_OK(pinmem_heap_register(domain, At(start), size, name, &heap));
        return heap;
    }
    pinmem_region Region(pinmem_heap heap, uint64_t start, size_t size) {
        const pinmem_range range = {At(start), size};
        pinmem_region region = 0;
        EXPECT_OK(pinmem_regions_register(domain, heap, &range, 1, &region));
        return region;
    }
    pinmem_status Register(pinmem_heap heap, const std::vector<pinmem_range> &ranges) {
        return pinmem_regions_register(domain, heap, ranges.data(), ranges.size(), nullptr);
    }
    pinmem_status Unregister(const std::vector<pinmem_region_ref> &refs) {
        return pinmem_regions_unregister(domain, refs.data(), refs.size());
    }

    pinmem_domain *domain = nullptr;
};
