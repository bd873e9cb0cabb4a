// How much is pinned, at sizes that no test could lock for real, and what happens when the runtime will pin no more.
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "tests/gpu/pools.h"
#include "tests/sim/sim.h"

namespace {

constexpr size_t kHugePage = 2 * kMiB;

// The bytes of these pages that are in memory. Unmapped pages are not.
size_t Resident(char *start, size_t size) {
    std::vector<unsigned char> pages(size / PageSize());
    if (mincore(start, size, pages.data()) != 0) return 0;
    return PageSize() * static_cast<size_t>(std::ranges::count(pages, 1));
}

// What /proc/self/smaps lists as VmFlags for the mapping around an address.
std::string MappingFlags(const void *address) {
    std::ifstream maps("/proc/self/smaps");
    bool inside = false;
    for (std::string line; std::getline(maps, line);) {
        void *start = nullptr;
        void *end = nullptr;
        if (std::sscanf(line.c_str(), "%p-%p ", &start, &end) == 2) inside = start <= address && address < end;
        if (inside && line.rfind("VmFlags:", 0) == 0) return line;
    }
    return "";
}

using Budget = DevicePoolTest;

TEST_F(Budget, ABlockOfJustOverTwoGibibytesWastesOneHugePageAtMost) {
    constexpr size_t kSize = 208 * kGiB / 100;
    char *blocks[2];
    for (size_t i = 0; i < std::size(blocks); i++) {
        blocks[i] = Malloc(kSize);
        blocks[i][kSize - 1] = 1;
        for (size_t offset = kSize - 1; offset < kSize; offset -= 100 * kMiB + 1) {
            pinmem_block_info info;
            EXPECT_OK(pinmem_query(blocks[i] + offset, &info));
        }
        EXPECT_LE(sim::InUse().pinned_bytes, (i + 1) * (kSize + kHugePage));
    }
    for (char *block : blocks) EXPECT_OK(pinmem_free_now(block));
    EXPECT_OK(pinmem_free_now(Malloc(kSize)));
    EXPECT_EQ(sim::Calls(sim::Call::kHostAlloc), std::size(blocks));
}

TEST_F(Budget, ThousandsOfLargeBlocksOfNearlyOneSizeStayApartAlignedAndTight) {
    std::mt19937 random(1);
    std::vector<std::pair<char *, size_t>> blocks(9000);
    for (size_t step = 0; step < 10 * blocks.size(); step++) {
        auto &[block, size] = blocks[step < blocks.size() ? step : random() % blocks.size()];
        ASSERT_OK(pinmem_free_now(block));
        size = (random() % 20 ? 5 * kKiB : 64 * kKiB) - 300 + random() % 600;
        block = Malloc(size);
        ASSERT_EQ(reinterpret_cast<uintptr_t>(block) % (size < 64 * kKiB ? 256 : PageSize()), 0U) << size;
    }
    void *absurd = nullptr;
    EXPECT_EQ(pinmem_malloc(&absurd, SIZE_MAX - 1), PINMEM_ERR_LIMIT);

    std::ranges::sort(blocks);
    size_t live = blocks.back().second;
    for (size_t i = 0; i + 1 < blocks.size(); live += blocks[i++].second) {
        ASSERT_LE(blocks[i].first + blocks[i].second, blocks[i + 1].first);
    }
    EXPECT_LE(sim::InUse().pinned_bytes, live * 14 / 10);
    for (auto [block, size] : blocks) EXPECT_OK(pinmem_free_now(block));
}

TEST_F(Budget, BlocksOnBothSidesOfAMebibyteAreFoundWhereOthersHaveBeen) {
    std::mt19937 random(2);
    std::vector<std::pair<char *, size_t>> blocks(24);
    for (int step = 0; step < 4000; step++) {
        auto &[block, size] = blocks[random() % blocks.size()];
        ASSERT_OK(pinmem_free_now(block));
        if (block) {
            ASSERT_EQ(pinmem_free_now(block), PINMEM_ERR_INVALID_PTR);
        }
        if (step % 500 == 0) ASSERT_OK(pinmem_pool_trim(nullptr, 0));
        const size_t sizes[] = {1 + random() % kMiB, kMiB - 8192 + random() % 16384, 1 + random() % (5 * kMiB), 64};
        block = Malloc(size = sizes[random() % std::size(sizes)]);
        for (auto [other, bytes] : blocks) {
            if (!other) continue;
            for (size_t offset : {size_t{0}, random() % bytes, bytes - 1}) {
                pinmem_block_info info;
                ASSERT_OK(pinmem_query(other + offset, &info));
                ASSERT_EQ(info.base, other) << bytes << " at " << offset;
            }
        }
    }
    for (auto [block, size] : blocks) EXPECT_OK(pinmem_free_now(block));
}

TEST_F(Budget, ALimitCountsWhatTheRuntimePinsAndNotWhatWasAskedFor) {
    constexpr size_t kLimit = 300 * kMiB;
    for (size_t size : {65 * kKiB + 1, kMiB + 1, 33 * kMiB + 1}) {
        pinmem_pool *pool = NewPool(0, kLimit);
        std::vector<void *> blocks;
        for (void *block = nullptr; pinmem_pool_malloc(pool, &block, size) == PINMEM_OK;) blocks.push_back(block);
        const sim::Usage usage = sim::InUse();
        EXPECT_LE(usage.pinned_bytes, kLimit + usage.allocations * PageSize());  // no block starts at a chunk's base
        EXPECT_GE(blocks.size() * size, kLimit * 8 / 10) << size;
        for (void *block : blocks) EXPECT_OK(pinmem_free_now(block));
        EXPECT_OK(Destroy(pool));
    }
}

TEST_F(Budget, ARequestNeverGetsASmallerFreedBlock) {
    for (bool async : {false, true}) {
        char *smaller = Malloc(150'000'000);
        ASSERT_OK(async ? pinmem_free_async(smaller, nullptr) : pinmem_free_now(smaller));
        char *larger = Malloc(200'000'000);
        pinmem_block_info info;
        ASSERT_OK(pinmem_query(larger + 199'999'999, &info));
        EXPECT_EQ(info.base, larger);
        EXPECT_TRUE(IsPinned(larger + 199'999'999));
        ASSERT_OK(pinmem_free_now(larger));
        ASSERT_OK(pinmem_pool_trim(nullptr, 0));
    }
}

TEST_F(Budget, TrimmingGivesThePagesBackByEitherRoute) {
    constexpr size_t kSize = 16 * kMiB;
    for (pinmem_pool *pool : {NewPool(), NewPool(PINMEM_MAP_AND_REGISTER)}) {
        char *block = Filled(kSize, 1, pool);
        ASSERT_OK(pinmem_free_async(block, nullptr));
        EXPECT_EQ(Resident(block, kSize), kSize);
        ASSERT_OK(pinmem_pool_trim(pool, 0));
        EXPECT_EQ(Resident(block, kSize), 0U);
        EXPECT_EQ(sim::InUse().pinned_bytes, 0U);
    }
}

TEST_F(Budget, MappedChunksArePrefaultedAndAskForHugePagesUnlessToldNotTo) {
    constexpr size_t kSize = 8 * kMiB;
    const bool possible = access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0;
    for (bool huge : {true, false}) {
        char *block = Malloc(kSize, NewPool(PINMEM_MAP_AND_REGISTER | (huge ? 0 : PINMEM_NO_HUGE_PAGES)));
        EXPECT_EQ(Resident(block, kSize), kSize);
        EXPECT_EQ(MappingFlags(block).contains(" hg"), huge && possible) << MappingFlags(block);
        EXPECT_OK(pinmem_free_now(block));
    }
}

TEST_F(Budget, TheEnvironmentCanSwitchHugePagesOff) {
    InNewProcess([] {
        setenv("PINMEM_HUGE_PAGES", "off", 1);
        sim::SetRegistered(0, sim::Registered::kSameAddress);
        sim::SetRegistered(1, sim::Registered::kSameAddress);
        Malloc(8 * kMiB);
        EXPECT_EQ(sim::InUse().registrations, 0U);
        pinmem_pool_options options{};
        options.flags = PINMEM_MAP_AND_REGISTER;
        pinmem_pool *pool = nullptr;
        ASSERT_OK(pinmem_pool_create(&options, &pool));
        EXPECT_FALSE(MappingFlags(Malloc(8 * kMiB, pool)).contains(" hg"));
    });
}

TEST_F(Budget, APoolThatIsBoundToANodeHasItsPinnedPagesThere) {
    uint64_t allowed[16] = {};
    if (syscall(SYS_get_mempolicy, nullptr, allowed, 1024, nullptr, MPOL_F_MEMS_ALLOWED) != 0 || !allowed[0]) {
        GTEST_SKIP() << "this system has no NUMA policies";
    }
    pinmem_pool_options options{};
    options.numa_nodes = allowed[0] & -allowed[0];
    pinmem_pool *pool = nullptr;
    ASSERT_OK(pinmem_pool_create(&options, &pool));
    char *block = Malloc(kMiB, pool);
    int policy = -1;
    uint64_t nodes[16] = {};
    EXPECT_EQ(syscall(SYS_get_mempolicy, &policy, nodes, 1024, block, MPOL_F_ADDR), 0);
    EXPECT_EQ(policy & ~MPOL_MODE_FLAGS, MPOL_BIND);
    EXPECT_EQ(nodes[0], options.numa_nodes);
    EXPECT_TRUE(IsPinned(block));
    EXPECT_OK(pinmem_free(block));
    EXPECT_OK(pinmem_pool_destroy(pool));
}

class Quota : public DevicePoolTest, public testing::WithParamInterface<unsigned> {};

INSTANTIATE_TEST_SUITE_P(Flags, Quota, testing::Values(0U, unsigned{PINMEM_MAP_AND_REGISTER}),
                         testing::PrintToStringParamName());

TEST_P(Quota, IdleChunksAndFinishedFreesOfEveryPoolGoBeforeARefusal) {
    sim::SetQuota(40 * kMiB);
    pinmem_pool *pool = NewPool(GetParam());
    char *ours = Malloc(16 * kMiB, pool);
    char *theirs = Malloc(16 * kMiB);
    ASSERT_OK(pinmem_free_async(ours, nullptr));
    ASSERT_OK(pinmem_free_now(theirs));
    EXPECT_OK(pinmem_free_now(Malloc(36 * kMiB, pool)));
    Pages own(8 * kMiB);
    EXPECT_OK(pinmem_pin(own, 8 * kMiB));
    EXPECT_OK(pinmem_unpin(own, 8 * kMiB));
    EXPECT_GPU(gpuGetLastError());
}

TEST_P(Quota, ARefusedChunkIsTriedAgainAtTheExactSize) {
    sim::SetQuota(SIZE_MAX, 80 * kKiB);
    pinmem_pool *pool = NewPool(GetParam());
    char *blocks[] = {Malloc(100, pool), Malloc(64 * kKiB, pool), Malloc(64 * kKiB, pool)};
    for (char *block : blocks) EXPECT_OK(pinmem_free_now(block));
    EXPECT_GPU(gpuGetLastError());
}

TEST_P(Quota, TheFinalRefusalGivesTheFiguresAndLeavesNoError) {
    sim::SetQuota(10 * kMiB);
    pinmem_pool *pool = NewPool(GetParam());
    char *live = Malloc(4 * kMiB, pool);
    const size_t pinned = Stats(pool).pinned_bytes;
    void *ptr = this;
    EXPECT_FAILS(pinmem_pool_malloc(pool, &ptr, 16 * kMiB), PINMEM_ERR_NO_MEMORY, "16 MiB");
    EXPECT_EQ(ptr, nullptr);
    Pages own(16 * kMiB);
    EXPECT_FAILS(pinmem_pin(own, 16 * kMiB), PINMEM_ERR_NO_MEMORY, "16 MiB");
    EXPECT_GPU(gpuGetLastError());
    EXPECT_EQ(Stats(pool).pinned_bytes, pinned);
    EXPECT_OK(pinmem_free(live));
    EXPECT_OK(pinmem_free(Malloc(8 * kMiB, pool)));
}

}  // namespace
