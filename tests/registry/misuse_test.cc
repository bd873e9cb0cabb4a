// Bad input and a lack of memory get their status and a message, and leave the registry as it was.
#include <cstring>
#include <functional>

#include "tests/registry/fixture.h"
#include "tests/support/faults.h"

namespace {

class RegistryMisuse : public InDomain {
 protected:
    void SetUp() override {
        InDomain::SetUp();
        heap = Heap(0x10000, 0x10000, "heap");
        region = Region(heap, 0x11000, 0x100);
        Region(heap, 0x11200, 0x100);
        const pinmem_region_ref gone = pinmem_ref_handle(stale = Region(heap, 0x12000, 0x100));
        ASSERT_OK(Unregister({gone}));
        Region(heap, 0x12000, 0x100);
        before = Contents(domain);
    }
    void TearDown() override {
        EXPECT_EQ(Contents(domain), before);
        InDomain::TearDown();
    }

    pinmem_heap heap = 0, out = 1;
    pinmem_region region = 0, stale = 0;
    const pinmem_range good = {At(0x18000), 64};
    std::string before;
};

TEST_F(RegistryMisuse, OverlapsNameBothRanges) {
    EXPECT_FAILS(Register(heap, {good, {At(0x10fff), 2}}), PINMEM_ERR_OVERLAP,
                 "index 1 of 2: the region 0x10fff..0x11001 (2 B) overlaps the region 0x11000..0x11100");
    EXPECT_FAILS(Register(heap, {good, good}), PINMEM_ERR_OVERLAP, "index 1 of 2");
    EXPECT_FAILS(Register(0, {{nullptr, PTRDIFF_MAX}}), PINMEM_ERR_OVERLAP, "overlaps");
    EXPECT_FAILS(pinmem_region_resize(domain, pinmem_ref_handle(region), 0x201), PINMEM_ERR_OVERLAP, "0x11200");
    EXPECT_FAILS(pinmem_heap_register(domain, At(0x1ffff), 8, "other", &out), PINMEM_ERR_OVERLAP, "heap 0x10000");
    EXPECT_EQ(out, 0);
}

TEST_F(RegistryMisuse, RangesThatAreEmptyWrapOrLeaveTheirHeap) {
    EXPECT_FAILS(Register(heap, {good, {At(0x19000), 0}}), PINMEM_ERR_ARGUMENT, "empty");
    EXPECT_FAILS(Register(heap, {good, {At(0xffff), 2}}), PINMEM_ERR_RANGE, "not inside its heap 0x10000..0x20000");
    EXPECT_FAILS(Register(heap, {good, {At(0x1ffff), 2}}), PINMEM_ERR_RANGE, "not inside its heap");
    EXPECT_FAILS(Register(0, {good, {At(UINT64_MAX - 7), 16}}), PINMEM_ERR_RANGE, "wraps");
    EXPECT_FAILS(Register(0, {{At(0x30000), SIZE_MAX - 0x40000}}), PINMEM_ERR_RANGE, "negative");
    EXPECT_FAILS(pinmem_heap_register(domain, At(8), 0, nullptr, &out), PINMEM_ERR_ARGUMENT, "empty");
    EXPECT_FAILS(pinmem_heap_register(domain, At(UINT64_MAX), 2, nullptr, &out), PINMEM_ERR_RANGE, "wraps");
    const pinmem_region_ref last = pinmem_ref_pointer(At(0x12000));
    EXPECT_FAILS(pinmem_region_resize(domain, last, 0), PINMEM_ERR_ARGUMENT, "empty");
    EXPECT_FAILS(pinmem_region_resize(domain, last, 0xe001), PINMEM_ERR_RANGE, "not inside its heap");
    EXPECT_FAILS(pinmem_region_check(domain, At(0x12001), SIZE_MAX, 0), PINMEM_ERR_RANGE, "past the end");
}

TEST_F(RegistryMisuse, HandlesThatAreStaleForeignOrOfTheWrongKind) {
    pinmem_domain *other;
    pinmem_region foreign;
    const pinmem_range same = {At(0x11000), 0x100};
    ASSERT_OK(pinmem_domain_open("other", &other));
    ASSERT_OK(pinmem_regions_register(other, 0, &same, 1, &foreign));
    for (const pinmem_region bad : {stale, foreign, heap, pinmem_region{0}, pinmem_region{UINT64_MAX}}) {
        const pinmem_region_ref ref = pinmem_ref_handle(bad);
        EXPECT_FAILS(Unregister({pinmem_ref_pointer(At(0x11200)), ref}), PINMEM_ERR_NOT_FOUND,
                     "index 1 of 2: no region has the handle");
        EXPECT_FAILS(pinmem_region_resize(domain, ref, 1), PINMEM_ERR_NOT_FOUND, "handle");
        EXPECT_FAILS(pinmem_region_set_name(domain, ref, "name"), PINMEM_ERR_NOT_FOUND, "handle");
        EXPECT_FAILS(pinmem_region_set_access(domain, ref, 0), PINMEM_ERR_NOT_FOUND, "handle");
        EXPECT_FAILS(pinmem_region_set_user_data(domain, ref, this), PINMEM_ERR_NOT_FOUND, "handle");
    }
    EXPECT_FAILS(pinmem_heap_unregister(other, heap), PINMEM_ERR_NOT_FOUND, "no heap");
    EXPECT_FAILS(Register(region, {good}), PINMEM_ERR_NOT_FOUND, "no heap");
    const pinmem_heap gone = Heap(0x30000, 64);
    Region(gone, 0x30000, 8);
    ASSERT_OK(pinmem_heap_unregister(domain, gone));
    EXPECT_FAILS(Register(gone, {{At(0x30000), 8}}), PINMEM_ERR_NOT_FOUND, "no heap");
    EXPECT_OK(pinmem_domain_close(other));
}

TEST_F(RegistryMisuse, ReferencesThatAreRepeatedInteriorOrOfNoKind) {
    const pinmem_region_ref by_handle = pinmem_ref_handle(region), by_pointer = pinmem_ref_pointer(At(0x11000));
    EXPECT_FAILS(Unregister({by_handle, by_pointer}), PINMEM_ERR_NOT_FOUND, "named twice");
    EXPECT_FAILS(Unregister({by_pointer, by_handle}), PINMEM_ERR_NOT_FOUND, "named twice");
    EXPECT_FAILS(Unregister({pinmem_ref_pointer(At(0x11001))}), PINMEM_ERR_NOT_FOUND, "pass the region's start");
    EXPECT_FAILS(Unregister({pinmem_ref_pointer(At(UINT64_MAX))}), PINMEM_ERR_NOT_FOUND, "no region starts");
    pinmem_region_ref garbled = by_handle;
    std::memset(&garbled.kind, 7, 1);
    EXPECT_FAILS(pinmem_regions_unregister(domain, &garbled, 1), PINMEM_ERR_ARGUMENT, "unknown kind");
}

TEST_F(RegistryMisuse, NullArraysAndOutputsAndAbsurdCounts) {
    pinmem_region handle = 1;
    EXPECT_FAILS(pinmem_regions_register(domain, heap, nullptr, 1, &handle), PINMEM_ERR_ARGUMENT, "NULL array");
    EXPECT_EQ(handle, 0);
    EXPECT_FAILS(pinmem_regions_unregister(domain, nullptr, 1), PINMEM_ERR_ARGUMENT, "NULL array");
    EXPECT_OK(pinmem_regions_register(domain, heap, nullptr, 0, nullptr));
    EXPECT_OK(pinmem_regions_unregister(domain, nullptr, 0));
    EXPECT_FAILS(pinmem_regions_register(domain, heap, &good, SIZE_MAX, &handle), PINMEM_ERR_ARGUMENT, "more than");
    EXPECT_FAILS(pinmem_regions_register(domain, heap, &good, PINMEM_REGIONS_MAX, nullptr), PINMEM_ERR_LIMIT,
                 "at most");
    EXPECT_FAILS(pinmem_heap_register(domain, At(8), 8, nullptr, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_region_describe(domain, At(0x11000), nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_heap_describe(domain, At(0x11000), nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_domain_open("name", nullptr), PINMEM_ERR_ARGUMENT, "NULL");
}

TEST_F(RegistryMisuse, UnknownAccessAndNamesPastTheLimit) {
    const pinmem_region_ref ref = pinmem_ref_handle(region);
    EXPECT_FAILS(pinmem_region_set_access(domain, ref, 4), PINMEM_ERR_ARGUMENT, "unknown access");
    EXPECT_FAILS(pinmem_region_check(domain, At(0x11000), 1, 4), PINMEM_ERR_ARGUMENT, "unknown access");
    const std::string name(PINMEM_NAME_MAX + 1, 'n');
    pinmem_domain *opened = domain;
    EXPECT_FAILS(pinmem_domain_open(name.c_str(), &opened), PINMEM_ERR_ARGUMENT, "1023");
    EXPECT_EQ(opened, nullptr);
    EXPECT_FAILS(pinmem_domain_open("", &opened), PINMEM_ERR_ARGUMENT, "needs a name");
    EXPECT_FAILS(pinmem_domain_open(nullptr, &opened), PINMEM_ERR_ARGUMENT, "needs a name");
    EXPECT_FAILS(pinmem_heap_register(domain, At(8), 8, name.c_str(), &out), PINMEM_ERR_ARGUMENT, "1023");
    EXPECT_FAILS(pinmem_region_set_name(domain, ref, name.c_str()), PINMEM_ERR_ARGUMENT, "1023");
    pinmem_region_info info;
    ASSERT_OK(pinmem_region_set_name(domain, ref, name.c_str() + 1));
    ASSERT_OK(pinmem_region_describe(domain, At(0x11000), &info));
    EXPECT_STREQ(info.name, name.c_str() + 1);
    ASSERT_OK(pinmem_region_set_name(domain, ref, nullptr));
}

TEST_F(RegistryMisuse, ADomainThatHasBeenClosed) {
    pinmem_domain *closed;
    ASSERT_OK(pinmem_domain_open("closed", &closed));
    ASSERT_OK(pinmem_regions_register(closed, 0, &good, 1, nullptr));
    ASSERT_OK(pinmem_domain_close(closed));
    EXPECT_FAILS(pinmem_domain_close(closed), PINMEM_ERR_NOT_FOUND, "has been closed");
    EXPECT_FAILS(pinmem_regions_register(closed, 0, &good, 1, nullptr), PINMEM_ERR_NOT_FOUND, "has been closed");
    EXPECT_FAILS(pinmem_domain_visit(closed, nullptr, nullptr, nullptr), PINMEM_ERR_NOT_FOUND, "has been closed");
    EXPECT_EQ(pinmem_region_find(closed, good.ptr, nullptr), PINMEM_ERR_NOT_FOUND);
}

TEST_F(RegistryMisuse, AClosedDomainIsRecognisedUntil64MoreHaveBeenClosed) {
    std::vector<pinmem_domain *> others(4000);  // enough to use up those that other tests have closed
    const auto open = [&](size_t i) { ASSERT_OK(pinmem_domain_open(std::to_string(i).c_str(), &others[i])); };
    for (size_t i = 0; i < 64; i++) open(i);
    for (size_t i = 0; i < 64; i++) ASSERT_OK(pinmem_domain_close(others[i]));
    pinmem_domain *closed = others[0];
    for (size_t i = 0; i < others.size(); i++) open(i);
    EXPECT_FAILS(pinmem_domain_close(closed), PINMEM_ERR_NOT_FOUND, "has been closed");
    for (pinmem_domain *other : others) EXPECT_OK(pinmem_domain_close(other));
}

// Fails each of the call's allocations in turn, each time in a domain that has just been prepared, and then tries the
// call again. Returns how many there are.
long FailEachAllocation(const std::function<void(pinmem_domain *)> &prepare,
                        const std::function<pinmem_status(pinmem_domain *)> &call) {
    for (long n = 0; !testing::Test::HasFailure(); n++) {
        pinmem_domain *domain;
        EXPECT_OK(pinmem_domain_open("faults", &domain));
        prepare(domain);
        const std::string before = Contents(domain);
        pinmem_status status;
        bool fired;
        {
            const FailNthAllocation fault(n);
            status = call(domain);
            fired = fault.fired();
        }
        if (fired) {
            EXPECT_FAILS(status, PINMEM_ERR_NO_MEMORY, "out of ordinary memory") << n;
            EXPECT_EQ(Contents(domain), before) << n;
            status = call(domain);
        }
        EXPECT_OK(status);
        EXPECT_OK(pinmem_domain_close(domain));
        if (!fired) return n;
    }
    return 0;
}

void AddRegions(pinmem_domain *domain) {
    const std::vector<pinmem_range> ranges = Ranges(0, 1000, 1, 100);
    EXPECT_OK(pinmem_regions_register(domain, 0, ranges.data(), ranges.size(), nullptr));
}

TEST(RegistryFaults, ABatchSurvivesRunningOutOfMemoryAnywhere) {
    for (const uint64_t step : {uint64_t{2}, -uint64_t{2}}) {  // the second is large enough to map huge pages
        const size_t count = step == 2 ? 3000 : 90000;
        const std::vector<pinmem_range> ranges = Ranges(step == 2 ? 1 : 2 * count + 1, step, 1, count);
        EXPECT_GT(FailEachAllocation(AddRegions,
                                     [&](pinmem_domain *domain) {
                                         return pinmem_regions_register(domain, 0, ranges.data(), count, nullptr);
                                     }),
                  8);
    }
}

TEST(RegistryFaults, EveryOtherCallSurvivesRunningOutOfMemory) {
    const pinmem_region_ref ref = pinmem_ref_pointer(At(1000));
    pinmem_heap heap;
    EXPECT_GE(FailEachAllocation(AddRegions,
                                 [&](pinmem_domain *in) { return pinmem_heap_register(in, At(0), 9, "heap", &heap); }),
              4);
    EXPECT_GE(
        FailEachAllocation(AddRegions, [&](pinmem_domain *in) { return pinmem_region_set_name(in, ref, "name"); }), 2);
    EXPECT_GE(
        FailEachAllocation(AddRegions, [&](pinmem_domain *in) { return pinmem_region_set_user_data(in, ref, in); }), 1);
    std::vector<pinmem_domain *> opened;  // enough to use up the closed domains that are kept for reuse
    for (long allocations = 0; allocations < 2 && !HasFailure();) {
        const std::string name = "new" + std::to_string(opened.size());
        pinmem_domain **out = &opened.emplace_back();
        for (allocations = 0;; allocations++) {
            const FailNthAllocation fault(allocations);
            const pinmem_status status = pinmem_domain_open(name.c_str(), out);
            if (!fault.fired()) break;
            ASSERT_TRUE(status == PINMEM_ERR_NO_MEMORY && !*out);
        }
    }
    for (pinmem_domain *domain : opened) EXPECT_OK(pinmem_domain_close(domain));
}

TEST(RegistryFaults, UnregisteringNeedsNoMemory) {
    const std::vector<pinmem_region_ref> refs = Refs(Ranges(0, 1000, 1, 100));
    EXPECT_EQ(FailEachAllocation(AddRegions,
                                 [&](pinmem_domain *in) { return pinmem_regions_unregister(in, refs.data(), 100); }),
              0);
}

}  // namespace
