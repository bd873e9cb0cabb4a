#include <gmock/gmock.h>

#include <cstring>
#include <functional>
#include <set>
#include <utility>

#include "tests/registry/fixture.h"
#include "tests/registry/internals.h"

namespace {

using Registry = InDomain;

TEST_F(Registry, OpensOfADomainAreCountedAndTheLastCloseEmptiesIt) {
    pinmem_domain *first, *second;
    pinmem_heap heap;
    ASSERT_OK(pinmem_domain_open("counted", &first));
    ASSERT_OK(pinmem_domain_open(std::string("counted").c_str(), &second));
    EXPECT_EQ(first, second);
    EXPECT_NE(first, domain);
    ASSERT_OK(pinmem_heap_register(first, At(4096), 4096, "named", &heap));
    ASSERT_OK(pinmem_domain_close(first));
    EXPECT_NE(Contents(second), "");
    ASSERT_OK(pinmem_domain_close(second));

    ASSERT_OK(pinmem_domain_open("counted", &first));
    EXPECT_EQ(Contents(first), "");
    EXPECT_FAILS(pinmem_heap_reset(first, heap), PINMEM_ERR_NOT_FOUND, "no heap");
    EXPECT_OK(pinmem_domain_close(first));
    EXPECT_OK(pinmem_domain_close(nullptr));
}

TEST_F(Registry, ThousandsOfDomainsEachKeepTheirOwnRegionsAtOneAddress) {
    std::vector<pinmem_domain *> domains(3000);
    for (size_t i = 0; i < domains.size(); i++) {
        const pinmem_range range = {At(4096), i + 1};
        ASSERT_OK(pinmem_domain_open(std::to_string(i).c_str(), &domains[i]));
        ASSERT_OK(pinmem_regions_register(domains[i], 0, &range, 1, nullptr));
    }
    EXPECT_EQ(SizeAt(nullptr, 4096), 0);
    for (size_t i = 0; i < domains.size(); i++) {
        ASSERT_EQ(SizeAt(domains[i], 4096), i + 1);
        ASSERT_OK(pinmem_domain_close(domains[i]));
    }
}

TEST_F(Registry, AResetDropsTheHeapsOwnRegionsAndNoOthers) {
    const pinmem_heap heap = Heap(1000, 1000), next = Heap(2000, 1000);
    Region(heap, 1000, 10);
    Region(0, 1500, 20);
    Region(heap, 1990, 10);
    Region(next, 2000, 30);
    ASSERT_OK(pinmem_heap_reset(domain, heap));
    EXPECT_EQ(SizeAt(domain, 1000) + SizeAt(domain, 1990), 0);
    EXPECT_EQ(SizeAt(domain, 1500) + SizeAt(domain, 2000), 50);
    Region(heap, 1000, 10);
}

TEST_F(Registry, TheBytesThatTheLastRegionGrowsIntoAreTaken) {
    ASSERT_OK(pinmem_region_resize(domain, pinmem_ref_handle(Region(0, 1000, 10)), 100));
    EXPECT_FAILS(Register(0, {{At(1050), 1}}), PINMEM_ERR_OVERLAP, "overlaps");
}

TEST_F(Registry, AMissLeavesAMessageThatNamesTheAddress) {
    EXPECT_FAILS(pinmem_region_find(domain, At(0xabc0), nullptr), PINMEM_ERR_NOT_FOUND, "holds 0xabc0");
    EXPECT_EQ(pinmem_region_find(domain, At(UINT64_MAX), nullptr), PINMEM_ERR_NOT_FOUND);
    EXPECT_FAILS(pinmem_heap_reset(domain, 0), PINMEM_ERR_NOT_FOUND, "no heap");
}

TEST_F(Registry, ACheckSaysWhatIsWrong) {
    const pinmem_region_ref ref = pinmem_ref_handle(Region(0, 4096, 100));
    EXPECT_OK(pinmem_region_check(domain, At(4096), 100, PINMEM_ACCESS_READ | PINMEM_ACCESS_WRITE));
    EXPECT_FAILS(pinmem_region_check(domain, At(4100), 100, 0), PINMEM_ERR_RANGE, "run 4 past the end");
    ASSERT_OK(pinmem_region_set_access(domain, ref, PINMEM_ACCESS_READ));
    EXPECT_FAILS(pinmem_region_check(domain, At(4100), 1, PINMEM_ACCESS_WRITE), PINMEM_ERR_PERMISSION,
                 "allows reading, not writing");
}

TEST_F(Registry, AVisitorMayUnregisterWhatItSeesAndMayStop) {
    ASSERT_OK(Register(0, Ranges(0, 10, 5, 100)));
    const auto drop = [](const pinmem_region_info *region, void *from) -> int {
        const pinmem_region_ref ref = pinmem_ref_handle(region->handle);
        EXPECT_OK(pinmem_regions_unregister(static_cast<pinmem_domain *>(from), &ref, 1));
        return region->range.ptr == At(500);
    };
    ASSERT_OK(pinmem_domain_visit(domain, nullptr, drop, domain));
    for (uint64_t at = 0; at < 1000; at += 10) EXPECT_EQ(SizeAt(domain, at), at > 500 ? 5 : 0);
}

TEST_F(Registry, DescribesIntoTheStructOfAnOlderOrNewerHeader) {
    const pinmem_region region = Region(0, 4096, 100);
    struct {
        pinmem_region_info info;
        uint64_t added;
    } newer;
    std::memset(&newer, 0xff, sizeof newer);
    ASSERT_OK(pinmem_region_describe_sized(domain, At(4096), &newer.info, offsetof(pinmem_region_info, access)));
    EXPECT_EQ(newer.info.handle, region);
    EXPECT_EQ(newer.info.access, ~0U);
    ASSERT_OK(pinmem_region_describe_sized(domain, At(4096), &newer.info, sizeof newer));
    EXPECT_EQ(newer.info.range.size, 100);
    EXPECT_EQ(newer.added, 0);
}

TEST_F(Registry, AHandleIsNotRepeatedWhenItsGenerationsRunOut) {
    ASSERT_OK(Unregister({pinmem_ref_handle(Region(0, 4096, 1))}));
    AgeNextSeat(domain, 2);
    std::set<pinmem_region> seen;
    for (int i = 0; i < 50; i++) {
        const pinmem_region region = Region(0, 4096, 1);
        for (const pinmem_region old : seen) ASSERT_EQ(Unregister({pinmem_ref_handle(old)}), PINMEM_ERR_NOT_FOUND);
        ASSERT_TRUE(region && seen.insert(region).second);
        ASSERT_OK(Unregister({pinmem_ref_handle(region)}));
    }
}

// Runs in a new process, where nothing else is registered, and prints the report to stderr.
void ReportALeak() {
    pinmem_domain *domain;
    pinmem_heap heap;
    const std::vector<pinmem_range> ranges = Ranges(0x1000, 0x100, 24, 3);
    pinmem_domain_open("line\nbreak", &domain);
    pinmem_heap_register(domain, At(0x1000), 4096, "arena", &heap);
    pinmem_regions_register(domain, heap, ranges.data(), 3, nullptr);
    pinmem_region_set_name(domain, pinmem_ref_pointer(At(0x1200)), "100%s");
    pinmem_regions_unregister(domain, Refs(ranges).data(), 1);
    ReportRegistry(stderr);
    _exit(0);
}

TEST(RegistryReport, ListsHeapsAndLiveRegionsWithTheirNamesQuoted) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(ReportALeak(), testing::ExitedWithCode(0),
                testing::EndsWith("domain \"line\\u000abreak\": 1 heap, 2 live regions (48 B)\n"
                                  "  heap \"arena\" of 4096 bytes at 0x1000\n"
                                  "  live region of 24 bytes at 0x1100\n"
                                  "  live region \"100%s\" of 24 bytes at 0x1200\n"));
}

// The report, with `action` run as soon as it has printed `words`.
std::string ReportAround(const std::string &words, std::function<void()> action) {
    std::string text;
    std::function<void(const char *, size_t)> take = [&](const char *bytes, size_t size) {
        if (text.append(bytes, size).contains(words) && action) std::exchange(action, nullptr)();
    };
    cookie_io_functions_t functions{};
    functions.write = [](void *cookie, const char *bytes, size_t size) {
        (*static_cast<decltype(take) *>(cookie))(bytes, size);
        return static_cast<ssize_t>(size);
    };
    FILE *out = fopencookie(&take, "w", functions);
    EXPECT_EQ(std::setvbuf(out, nullptr, _IONBF, 0), 0);
    ReportRegistry(out);
    EXPECT_EQ(std::fclose(out), 0);
    EXPECT_FALSE(action) << text;
    return text;
}

TEST_F(Registry, AReportDoesNotKeepADomainOpen) {
    Region(0, 4096, 100);
    ReportAround("\"test\"", [&] {
        ASSERT_OK(pinmem_domain_close(domain));
        ASSERT_OK(pinmem_domain_open("test", &domain));
        EXPECT_EQ(Contents(domain), "");
    });
}

TEST_F(Registry, AReportDoesNotListANewDomainsRegionsUnderAClosedOnesName) {
    const std::string text = ReportAround("\"test\"", [&] {
        const pinmem_domain *reported = domain;
        for (int i = 0; i == 0 || (domain != reported && i < 10000); i++) {
            ASSERT_OK(pinmem_domain_close(domain));
            ASSERT_OK(pinmem_domain_open("new", &domain));
        }
        EXPECT_EQ(domain, reported);
        Region(0, 4096, 12345);
    });
    EXPECT_THAT(text, testing::Not(testing::HasSubstr("12345 bytes")));
}

TEST(RegistryReport, GivesCallSitesWhenAReportFileIsSet) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT((setenv("PINMEM_REPORT", "/dev/null", 1), ReportALeak()), testing::ExitedWithCode(0),
                "0x1000, registered at .*registry_test\\+0x.*0x1100, registered at .*registry_test\\+0x");
}

}  // namespace
