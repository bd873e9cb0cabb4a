#include <algorithm>
#include <random>

#include "tests/registry/fixture.h"
#include "tests/registry/internals.h"

namespace {

using RegistryMemory = InDomain;
constexpr size_t kCount = 20000;

TEST(RegistrySize, StaysUnder128BytesARegionInAnyOrder) {
    std::vector<std::vector<pinmem_range>> orders(4, Ranges(1, uint64_t{1} << 45, uint64_t{1} << 44, kCount));
    std::ranges::reverse(orders[1]);
    std::ranges::shuffle(orders[2], std::mt19937(1));
    std::reverse(orders[3].begin() + 14, orders[3].end());  // downwards, towards a full leaf
    for (const std::vector<pinmem_range> &ranges : orders) {
        pinmem_domain *domain;
        ASSERT_OK(pinmem_domain_open("size", &domain));
        for (size_t i = 0; i < kCount; i++) {
            ASSERT_OK(pinmem_regions_register(domain, 0, &ranges[i], 1, nullptr));
            ASSERT_LE(RegionBytes(domain), 128 * std::max<size_t>(i, 100));
        }
        ASSERT_OK(pinmem_domain_close(domain));
    }
}

TEST_F(RegistryMemory, IsReusedAtOtherAddressesAndAfterFailedBatches) {
    size_t first = 0;
    for (uint64_t round = 1; round <= 10; round++) {
        std::vector<pinmem_range> ranges = Ranges(round << 40, 64, 64, kCount);
        ranges.back().size = round % 2 ? 0 : 64;
        ASSERT_EQ(Register(0, ranges), round % 2 ? PINMEM_ERR_ARGUMENT : PINMEM_OK);
        ASSERT_EQ(Unregister(Refs(ranges)), round % 2 ? PINMEM_ERR_NOT_FOUND : PINMEM_OK);
        if (!first) first = RegionBytes(domain);
        ASSERT_EQ(RegionBytes(domain), first);
    }
}

TEST_F(RegistryMemory, IsReusedAroundScatteredSurvivors) {
    std::mt19937 random(1);
    size_t live = 0;
    for (uint64_t round = 1; round <= 40; round++) {
        const std::vector<pinmem_range> ranges = Ranges(round << 40, 64, 64, kCount / 10);
        ASSERT_OK(Register(0, ranges));
        std::vector<pinmem_region_ref> refs = Refs(ranges);
        std::ranges::shuffle(refs, random);
        for (size_t i = refs.size() / 10; i < refs.size(); i++) ASSERT_OK(Unregister({refs[i]}));
        ASSERT_LE(RegionBytes(domain), 128 * (live + refs.size()));
        live += refs.size() / 10;
    }
}

}  // namespace
