// Limits, reserves, trimming, placement, and the settings for them.
#include <linux/capability.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "tests/pool/fixture.h"

namespace {

using Limits = PoolTest;

std::vector<void *> Fill(pinmem_pool *pool, size_t size) {
    std::vector<void *> blocks;
    for (void *block; pinmem_pool_malloc(pool, &block, size) == PINMEM_OK;) blocks.push_back(block);
    return blocks;
}

void FreeAll(const std::vector<void *> &blocks) {
    for (void *block : blocks) ASSERT_OK(pinmem_free_now(block));
}

// A thread that fills its cache with blocks of a pool, and then sleeps until it is destroyed.
class Hoarder {
 public:
    explicit Hoarder(pinmem_pool *pool) {
        std::promise<void> full;
        thread_ = std::thread([&, pool, wake = wake_.get_future()] {
            for (int round = 0; round < 50; round++)
                FreeAll({Malloc(64, pool), Malloc(4096, pool), Malloc(20000, pool)});
            full.set_value();
            wake.wait();
        });
        full.get_future().wait();
    }
    ~Hoarder() {
        wake_.set_value();
        thread_.join();
    }

 private:
    std::promise<void> wake_;
    std::thread thread_;
};

TEST_F(Limits, CountPinnedBytesAndCanBeUsedUp) {
    for (size_t size : {64UL, 3000UL, 5000UL, 64 * KiB, 300 * KiB}) {
        Pool pool(2 * MiB, 0, 0, "staging \"A\"");
        const std::vector<void *> blocks = Fill(pool, size);
        void *block;
        EXPECT_FAILS(pinmem_pool_malloc(pool, &block, size), PINMEM_ERR_LIMIT,
                     R"(pool "staging \"A\"" has a limit of 2 MiB)");
        EXPECT_LE(Stats(pool).peak_pinned_bytes, 2 * MiB);
        EXPECT_GE(blocks.size() * size, 2 * MiB * 85 / 100) << size;
        FreeAll(blocks);
    }
}

TEST_F(Limits, HoldAFewBuffersExactly) {
    for (size_t count : {1, 2, 3, 4}) {
        Pool pool(count * 512 * KiB);
        const std::vector<void *> blocks = Fill(pool, 512 * KiB);
        EXPECT_EQ(blocks.size(), count);
        FreeAll(blocks);
    }
}

TEST_F(Limits, TakeBackIdleChunksAndSleepingThreadsCachesBeforeRefusing) {
    Pool pool(2 * MiB);
    const Hoarder hoarder(pool);
    FreeAll(Fill(pool, 1000));
    FreeAll({Malloc(2 * MiB, pool)});
    EXPECT_LE(Stats(pool).peak_pinned_bytes, 2 * MiB);
}

// An ordinary search tries only a few of the gaps that are large enough but may be badly aligned.
TEST_F(Limits, EveryGapIsTriedBeforeARefusal) {
    constexpr size_t kSize = 4 * KiB + 256;
    Pool pool(3 * MiB, 3 * MiB);
    std::vector<void *> blocks = Fill(pool, kSize);
    std::ranges::sort(blocks);
    void *aligned = std::exchange(blocks[0], nullptr), *found;
    FreeAll({aligned});
    ASSERT_OK(pinmem_pool_trim(pool, SIZE_MAX));
    for (size_t i = 3; i + 1 < blocks.size(); i += 2) FreeAll({std::exchange(blocks[i], nullptr)});
    EXPECT_OK(pinmem_pool_malloc_aligned(pool, &found, kSize, 4 * KiB));
    EXPECT_EQ(found, aligned);
    FreeAll({found});
    FreeAll(blocks);
}

TEST_F(Limits, TrimDestroyAndShutdownDrainSleepingThreads) {
    pinmem_pool *doomed;
    ASSERT_OK(pinmem_pool_create(nullptr, &doomed));
    Pool trimmed;
    const Hoarder first(trimmed), second(doomed), third(nullptr);
    EXPECT_EQ(Stats(trimmed).live_blocks + Stats(trimmed).live_bytes, 0U);
    ASSERT_OK(pinmem_pool_trim(trimmed, 0));
    EXPECT_EQ(Stats(trimmed).pinned_bytes, 0U);
    EXPECT_OK(pinmem_pool_destroy(doomed));
    EXPECT_OK(pinmem_shutdown());
    EXPECT_EQ(Stats().pinned_bytes, 0U);
}

TEST_F(Limits, AReserveIsPinnedAtOnceAndCanBeAllocatedWhole) {
    for (size_t size : {3000UL, 1000000UL, 2 * MiB}) {
        Pool pool(size, size);
        EXPECT_EQ(Stats(pool).pinned_bytes, size);
        FreeAll({Malloc(size, pool)});
        FreeAll(Fill(pool, 100));
        std::thread([&] { FreeAll({Malloc(size, pool)}); }).join();
        EXPECT_EQ(Stats(pool).pin_calls, 1U);
        EXPECT_EQ(Stats(pool).unpin_calls, 0U);
    }
}

TEST_F(Limits, AReserveComesBackAfterATrimAndGivesWayToALargerBlock) {
    Pool pool(2 * MiB, MiB);
    ASSERT_OK(pinmem_pool_trim(pool, 0));
    EXPECT_EQ(Stats(pool).pinned_bytes, 0U);
    FreeAll({Malloc(64, pool)});
    EXPECT_GE(Stats(pool).pinned_bytes, MiB);
    FreeAll({Malloc(2 * MiB, pool)});
}

TEST_F(Limits, TrimKeepsWhatItIsToldToAndLowersTheResidentSize) {
    Pool pool;
    std::vector<void *> blocks(4);
    for (void *&block : blocks) block = std::memset(Malloc(MiB, pool), 1, MiB);
    FreeAll(blocks);
    const size_t pinned = Stats(pool).pinned_bytes, resident = ProcessStatus("VmRSS");
    ASSERT_OK(pinmem_pool_trim(pool, pinned));
    EXPECT_EQ(Stats(pool).pinned_bytes, pinned);
    ASSERT_OK(pinmem_pool_trim(pool, pinned - 1));
    EXPECT_LT(Stats(pool).pinned_bytes, pinned);
    EXPECT_GT(Stats(pool).pinned_bytes, 0U);
    ASSERT_OK(pinmem_pool_trim(pool, 0));
    if (!kGpu) EXPECT_LT(ProcessStatus("VmRSS") + 2 * MiB, resident);
}

TEST_F(Limits, OnlyTheWaitingFreeUnpinsChunksThatHaveLainIdle) {
    Pool idle, reserved(0, MiB), busy;
    FreeAll({Malloc(MiB, idle)});
    ASSERT_OK(pinmem_free(Malloc(64, busy)));
    EXPECT_GT(Stats(idle).pinned_bytes, 0U);
    usleep(3100 * 1000);
    FreeAll({Malloc(64, busy)});
    ASSERT_OK(pinmem_free_async(Malloc(64, busy), nullptr));
    EXPECT_GT(Stats(idle).pinned_bytes, 0U);
    ASSERT_OK(pinmem_free(Malloc(64, busy)));
    EXPECT_EQ(Stats(idle).pinned_bytes, 0U);
    EXPECT_GE(Stats(reserved).pinned_bytes, MiB);
    EXPECT_GT(Stats(busy).pinned_bytes, 0U);
}

TEST_F(Limits, AGrowingBufferLeavesNoTrailOfChunks) {
    Pool pool;
    for (size_t size = 64 * KiB; size < 4 * MiB; size += size / 50) FreeAll({Malloc(size, pool)});
    EXPECT_LE(Stats(pool).peak_pinned_bytes, 5 * MiB);
    EXPECT_LE(Stats(pool).pin_calls, 40U);
}

TEST_F(Limits, OneSmallBlockAtATimeEndsUpWithASlabForEachSize) {
    InNewProcess([] {
        setenv("PINMEM_CHECKERS", "off", 1);
        Pool pool, reserved(0, 256 * KiB), limited(256 * KiB);
        std::set<uintptr_t> addresses;
        for (int round = 0; round < 100; round++) {
            addresses.clear();
            for (size_t size = 256; size <= 4 * KiB; size += 256) {
                char *block = Malloc(size, pool);
                addresses.insert(Address(block));
                FreeAll({block, Malloc(size, reserved), Malloc(size, limited)});
            }
        }
        EXPECT_EQ(addresses.size(), 16U);
        EXPECT_LE(Stats(pool).peak_pinned_bytes, 2 * MiB);
        EXPECT_EQ(Stats(reserved).pin_calls, 1U);
        EXPECT_LE(Stats(limited).pin_calls, 2U);
        EXPECT_EQ(Stats(limited).unpin_calls, 0U);
    });
}

TEST_F(Limits, AWaitingAllocationGetsRoomOrTimesOut) {
    Pool pool(MiB);
    void *first = Malloc(MiB, pool), *second;
    EXPECT_FAILS(pinmem_pool_malloc_wait(pool, &second, 64, 5), PINMEM_ERR_TIMEOUT, "has a limit of 1 MiB");
    EXPECT_FAILS(pinmem_pool_malloc_wait(pool, &second, MiB + 1, ~0U), PINMEM_ERR_LIMIT, "has a limit of 1 MiB");
    std::thread other([&] {
        usleep(10000);
        FreeAll({first});
    });
    EXPECT_OK(pinmem_pool_malloc_wait(pool, &second, MiB, 60000));
    other.join();
    FreeAll({second});
}

TEST_F(Limits, APoolIsBoundToItsNumaNodes) {
    uint64_t allowed[16];
    pinmem_pool *pool;
    pinmem_pool_options options = {nullptr, 0, 0, 0, uint64_t{1} << 63};
    if (syscall(SYS_get_mempolicy, nullptr, allowed, 1024, nullptr, MPOL_F_MEMS_ALLOWED) != 0) {
        EXPECT_FAILS(pinmem_pool_create(&options, &pool), PINMEM_ERR_UNSUPPORTED, "NUMA");
        return;
    }
    EXPECT_FAILS(pinmem_pool_create(&options, &pool), PINMEM_ERR_ARGUMENT, "may use only NUMA nodes");
    options.numa_nodes = allowed[0] & -allowed[0];
    ASSERT_OK(pinmem_pool_create(&options, &pool));
    char *block = Malloc(MiB, pool);
    int policy = 0;
    ASSERT_EQ(syscall(SYS_get_mempolicy, &policy, allowed, 1024, block, MPOL_F_ADDR), 0);
    EXPECT_EQ(policy, MPOL_BIND);
    EXPECT_EQ(allowed[0], options.numa_nodes);
    FreeAll({block});
    EXPECT_OK(pinmem_pool_destroy(pool));
}

TEST_F(Limits, TheLockLimitIsUsedUpAndThenNamed) {
    if (kGpu || !MlockWorks()) GTEST_SKIP() << "needs the real mlock";
    InForkedChild([] {
        __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
        __user_cap_data_struct none[2] = {};
        const rlimit limit = {3 * MiB, 3 * MiB};
        ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
        ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
        const std::vector<void *> blocks = Fill(nullptr, 64 * KiB);
        EXPECT_EQ(blocks.size(), 48U);
        void *block;
        EXPECT_FAILS(pinmem_malloc(&block, 64 * KiB), PINMEM_ERR_LIMIT,
                     "cannot pin 64 KiB: RLIMIT_MEMLOCK is 3 MiB and 3 MiB is locked; raise it with ulimit -l");
        EXPECT_FAILS(pinmem_pool_malloc_wait(nullptr, &block, 3 * MiB, 1), PINMEM_ERR_TIMEOUT, "RLIMIT_MEMLOCK");
        EXPECT_FAILS(pinmem_pool_malloc_wait(nullptr, &block, 3 * MiB + 1, 1000), PINMEM_ERR_LIMIT, "RLIMIT_MEMLOCK");
        FreeAll(blocks);
        Pool other;
        FreeAll({Malloc(3 * MiB, other)});
    });
}

using Settings = PoolTest;

TEST_F(Settings, OneLimitCoversPoolsAndPinsAndIdleMemoryMakesWay) {
    InNewProcess([] {
        setenv("PINMEM_LIMIT", " 2 mib", 1);
        Pool wide(64 * MiB);
        EXPECT_EQ(Stats(wide).limit_bytes, 2 * MiB);
        std::vector<char> mine(MiB);
        const std::vector<void *> blocks = Fill(nullptr, 100 * KiB);
        void *block;
        EXPECT_FAILS(pinmem_pool_malloc(wide, &block, 512 * KiB), PINMEM_ERR_LIMIT, "raise PINMEM_LIMIT");
        EXPECT_FAILS(pinmem_pin(mine.data(), MiB), PINMEM_ERR_LIMIT, "raise PINMEM_LIMIT");
        FreeAll(blocks);
        FreeAll({Malloc(2 * MiB, wide)});
        ASSERT_OK(pinmem_pin(mine.data(), MiB));
        EXPECT_FAILS(pinmem_malloc(&block, MiB + 64 * KiB), PINMEM_ERR_LIMIT, "raise PINMEM_LIMIT");
        ASSERT_OK(pinmem_unpin(mine.data(), MiB));
        EXPECT_OK(pinmem_shutdown());
    });
}

TEST_F(Settings, TheDefaultPoolsReserveIsPinnedOnceByRacingThreads) {
    InNewProcess([] {
        setenv("PINMEM_RESERVE", "1.5M", 1);
        setenv("PINMEM_LIMIT", "1536k", 1);
        std::vector<std::thread> threads(4);
        for (std::thread &thread : threads) thread = std::thread([] { FreeAll({Malloc(100 * KiB)}); });
        for (std::thread &thread : threads) thread.join();
        FreeAll({Malloc(1536 * KiB)});
        EXPECT_EQ(Stats().pin_calls, 1U);
        EXPECT_OK(pinmem_shutdown());
    });
}

TEST_F(Settings, AValueThatCannotBeReadFailsAllocationUntilItIsMended) {
    InNewProcess([] {
        const char *cases[][3] = {{"PINMEM_LIMIT", "lots", "PINMEM_LIMIT=\"lots\""},
                                  {"PINMEM_RESERVE", "1,5G", "comma"},
                                  {"PINMEM_RESERVE", "100%", "PINMEM_RESERVE is"},
                                  {"PINMEM_CHECKERS", "maybe", "PINMEM_CHECKERS"},
                                  {"PINMEM_HUGE_PAGES", "2M", "PINMEM_HUGE_PAGES"},
                                  {"PINMEM_TRACE", "/no/such/folder/t", "PINMEM_TRACE"},
                                  {"PINMEM_REPORT", "/no/such/folder/r", "PINMEM_REPORT"}};
        for (auto &[variable, value, words] : cases) {
            setenv(variable, value, 1);
            void *block;
            EXPECT_FAILS(pinmem_malloc(&block, 1), PINMEM_ERR_ARGUMENT, words);
            unsetenv(variable);
        }
        FreeAll({Malloc(1)});
        EXPECT_LE(Stats().limit_bytes, static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * PageSize() / 10 * 9);
        EXPECT_OK(pinmem_shutdown());
    });
}

TEST_F(Settings, LargeGrowthFirstChecksWhatTheMachineHas) {
    InNewProcess([] {
        setenv("PINMEM_LIMIT", "60T", 1);
        void *block;
        EXPECT_FAILS(pinmem_malloc(&block, 50 * 1024 * GiB), PINMEM_ERR_NO_MEMORY, "available");
    });
}

}  // namespace
