// What a block is, and what the frees make of bad pointers.
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include "tests/pool/fixture.h"

namespace {

using Blocks = PoolTest;
using Free = pinmem_status (*)(void *);
const Free kFrees[] = {pinmem_free, pinmem_free_now, [](void *block) { return pinmem_free_async(block, nullptr); }};
const size_t kSizes[] = {1, 63, 64, 65, 1023, 1024, 1025, 4096, 4097, 64 * KiB - 1, 64 * KiB, 100000, MiB + 1};

TEST_F(Blocks, AreAlignedBySizeAndUsableToTheirEnd) {
    std::vector<char *> blocks;
    for (int round = 0; round < 2; round++) {
        for (size_t size : kSizes) {
            char *block = blocks.emplace_back(Malloc(size));
            EXPECT_EQ(Address(block) % (size >= 64 * KiB ? PageSize() : size >= KiB ? 256 : 64), 0U) << size;
            pinmem_block_info info;
            ASSERT_OK(pinmem_query(block, &info));
            EXPECT_GE(info.size, size);
            std::memset(block, 1, info.size);
        }
    }
    for (char *block : blocks) EXPECT_OK(pinmem_free(block));
}

TEST_F(Blocks, TakeAnyPowerOfTwoAlignmentEvenFromAWarmCache) {
    for (size_t alignment = 1; alignment <= MiB; alignment *= 2) {
        for (size_t size : {0UL, 100UL, 1100UL, 4000UL, 5000UL, 70000UL}) {
            for (int round = 0; round < 40; round++) {
                char *plain[2] = {Malloc(size), Malloc(size)};
                for (char *block : plain) ASSERT_OK(pinmem_free_now(block));
                void *block;
                ASSERT_OK(pinmem_malloc_aligned(&block, size, alignment));
                ASSERT_EQ(Address(block) % alignment, 0U) << size << " at " << alignment;
                ASSERT_OK(pinmem_free_now(block));
            }
        }
    }
}

TEST_F(Blocks, OfSizeZeroAreUniqueAndFreeingNullSucceeds) {
    const std::set<char *> blocks = {Malloc(0), Malloc(0), Malloc(0), nullptr};
    EXPECT_EQ(blocks.size(), 4U);
    for (char *block : blocks) EXPECT_OK(pinmem_free(block));
    for (Free free : kFrees) EXPECT_OK(free(nullptr));
}

TEST_F(Blocks, FromCallocAreZeroEvenWhenReused) {
    for (size_t size : kSizes) {
        ASSERT_OK(pinmem_free_now(std::memset(Malloc(size), 0xff, size)));
        void *block;
        ASSERT_OK(pinmem_calloc(&block, size, 1));
        EXPECT_EQ(std::string(static_cast<char *>(block), size), std::string(size, '\0'));
        ASSERT_OK(pinmem_free_now(block));
    }
}

TEST_F(Blocks, AreLockedOnTheHostBackend) {
    if (kGpu || !MlockWorks()) GTEST_SKIP() << "needs the real mlock";
    const size_t before = ProcessStatus("VmLck");
    char *block = Malloc(MiB);
    EXPECT_EQ(ProcessStatus("VmLck") - before, Stats().pinned_bytes);
    ASSERT_OK(pinmem_free(block));
    ASSERT_OK(pinmem_pool_trim(nullptr, 0));
    EXPECT_EQ(ProcessStatus("VmLck"), before);
}

TEST_F(Blocks, AreFoundFromAnyAddressInsideAndNoneOutside) {
    Pool pool;
    for (size_t size : kSizes) {
        char *block = Malloc(size, pool);
        pinmem_block_info info;
        for (size_t offset = 0; offset < size; offset += 1 + size / 97) {
            ASSERT_OK(pinmem_query(block + size - 1 - offset, &info));
            ASSERT_EQ(info.base, block);
            ASSERT_EQ(info.pool, pool);
        }
        EXPECT_FAILS(pinmem_query(block + info.size, &info), PINMEM_ERR_NOT_FOUND, "not in a live block");
        EXPECT_FAILS(pinmem_query(block - 1, &info), PINMEM_ERR_NOT_FOUND, "");
        ASSERT_OK(pinmem_free_now(block));
        EXPECT_FAILS(pinmem_query(block, &info), PINMEM_ERR_NOT_FOUND, "");
        EXPECT_EQ(info.base, nullptr);
    }
}

TEST_F(Blocks, AreOwnedLiveOrNotUntilTheirChunkIsUnpinned) {
    char *block = Malloc(100);
    EXPECT_FALSE(pinmem_owns(nullptr));
    EXPECT_FALSE(pinmem_owns(&block));
    EXPECT_TRUE(pinmem_owns(block + 1));
    EXPECT_OK(pinmem_free_now(block));
    EXPECT_TRUE(pinmem_owns(block));
    EXPECT_OK(pinmem_pool_trim(nullptr, 0));
    EXPECT_FALSE(pinmem_owns(block));
}

TEST_F(Blocks, OfAnyPoolAreFreedByAnyThread) {
    Pool pool;
    for (Free free : kFrees) {
        for (size_t size : kSizes) {
            char *block = Malloc(size, pool);
            std::thread([&] { EXPECT_OK(free(block)); }).join();
        }
        EXPECT_EQ(Stats(pool).live_blocks, 0U);
    }
}

TEST_F(Blocks, AreCountedInTheStats) {
    Pool pool(4 * MiB);
    char *small = Malloc(100, pool), *large = Malloc(MiB, pool);
    pinmem_stats stats = Stats(pool);
    EXPECT_EQ(stats.live_blocks, 2U);
    EXPECT_EQ(stats.live_bytes, 128 + MiB);
    EXPECT_GE(stats.pinned_bytes, stats.live_bytes);
    EXPECT_EQ(stats.limit_bytes, 4 * MiB);
    EXPECT_GT(stats.pin_calls, 0U);
    ASSERT_OK(pinmem_free_now(small));
    ASSERT_OK(pinmem_free_now(large));
    ASSERT_OK(pinmem_pool_trim(pool, 0));
    const pinmem_stats after = Stats(pool);
    EXPECT_EQ(after.live_blocks + after.live_bytes + after.pinned_bytes, 0U);
    EXPECT_EQ(after.peak_pinned_bytes, stats.pinned_bytes);
    EXPECT_EQ(after.unpin_calls, after.pin_calls);
}

TEST_F(Blocks, OfAnOlderOrNewerHeaderGetTheFieldsTheyKnow) {
    size_t words[16];
    std::memset(words, 0xff, sizeof words);
    ASSERT_OK(pinmem_pool_stats_sized(nullptr, reinterpret_cast<pinmem_stats *>(words), sizeof *words));
    EXPECT_EQ(words[0], 0U);
    EXPECT_EQ(words[1], SIZE_MAX);
    ASSERT_OK(pinmem_pool_stats_sized(nullptr, reinterpret_cast<pinmem_stats *>(words), sizeof words));
    EXPECT_EQ(words[15], 0U);
}

using BadInput = PoolTest;

TEST_F(BadInput, ForeignPointersAreRefusedUnread) {
    char *live = Malloc(64);
    int local = 0;
    std::vector<char> heap(64);
    for (Free free : kFrees) {
        for (uintptr_t address : {Address(&local), Address(heap.data()), uintptr_t{1}, uintptr_t{4096}, UINTPTR_MAX,
                                  uintptr_t{1} << 47, Address(live) | uintptr_t{1} << 56}) {
            EXPECT_FAILS(free(reinterpret_cast<void *>(address)), PINMEM_ERR_INVALID_PTR, "not a live block");
        }
    }
    EXPECT_OK(pinmem_free(live));
}

TEST_F(BadInput, InteriorAndRepeatedFreesAreRefusedColdAndWarm) {
    for (Free free : kFrees) {
        for (size_t size : {2UL, 200UL, 4096UL, 5000UL, 300 * KiB}) {
            for (int round = 0; round < 40; round++) {
                char *block = Malloc(size);
                for (size_t offset : {size_t{1}, size / 2, size - 1}) {
                    ASSERT_TRUE(HasStatus(free(block + offset), PINMEM_ERR_INVALID_PTR, "into a block"));
                }
                ASSERT_OK(free(block));
                ASSERT_TRUE(HasStatus(free(block), PINMEM_ERR_INVALID_PTR, "second free"));
            }
        }
    }
}

TEST_F(BadInput, AFreeAfterTheChunkHasGoneIsRefused) {
    for (size_t size : kSizes) {
        char *block = Malloc(size);
        ASSERT_OK(pinmem_free(block));
        ASSERT_OK(pinmem_pool_trim(nullptr, 0));
        EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_INVALID_PTR, "");
    }
}

TEST_F(BadInput, OverflowingCountsAbsurdSizesAndBadAlignmentsGiveNullAndAReason) {
    ASSERT_OK(pinmem_free_now(Malloc(64)));
    const uint64_t pins = Stats().pin_calls;
    void *block;
    auto refused = [&](pinmem_status got, pinmem_status wanted, const char *words) {
        return block ? testing::AssertionFailure() << "not NULL" : HasStatus(got, wanted, words);
    };
    EXPECT_TRUE(refused(pinmem_calloc(&(block = this), SIZE_MAX / 2, 3), PINMEM_ERR_ARGUMENT, "overflow"));
    for (size_t size : {SIZE_MAX, SIZE_MAX - 100, SIZE_MAX / 2 + 1, size_t{1} << 46, size_t{1} << 45}) {
        EXPECT_TRUE(refused(pinmem_malloc(&(block = this), size), PINMEM_ERR_LIMIT, "PINMEM_LIMIT"));
        EXPECT_TRUE(refused(pinmem_malloc_aligned(&(block = this), size, 256), PINMEM_ERR_LIMIT, "PINMEM_LIMIT"));
        EXPECT_TRUE(refused(pinmem_pool_malloc_wait(nullptr, &(block = this), size, ~0U), PINMEM_ERR_LIMIT, ""));
    }
    for (size_t alignment : {0UL, 3UL, 48UL, 4097UL, 2 * GiB, SIZE_MAX}) {
        EXPECT_TRUE(
            refused(pinmem_malloc_aligned(&(block = this), 64, alignment), PINMEM_ERR_ARGUMENT, "power of two"));
    }
    EXPECT_EQ(Stats().pin_calls, pins);
}

TEST_F(BadInput, NullOutputsAreRefused) {
    ASSERT_OK(pinmem_free_now(Malloc(64)));
    EXPECT_FAILS(pinmem_malloc(static_cast<void **>(nullptr), 64), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_pool_malloc_wait(nullptr, nullptr, 64, 0), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_pool_create(nullptr, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_pool_stats(nullptr, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_query(this, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_device_pointer(this, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_device_numa_nodes(0, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(pinmem_report(nullptr), PINMEM_ERR_ARGUMENT, "NULL");
}

TEST_F(BadInput, BadPoolOptionsAreRefused) {
    pinmem_pool *pool;
    pinmem_pool_options options{};
    options.flags = 1 << 20;
    EXPECT_FAILS(pinmem_pool_create(&options, &pool), PINMEM_ERR_ARGUMENT, "flags");
    options = {nullptr, MiB, 2 * MiB, 0, 0};
    EXPECT_FAILS(pinmem_pool_create(&options, &pool), PINMEM_ERR_ARGUMENT, "above the pool's limit");
    options = {nullptr, 0, SIZE_MAX, 0, 0};
    EXPECT_FAILS(pinmem_pool_create(&options, &pool), PINMEM_ERR_LIMIT, "PINMEM_LIMIT");
    EXPECT_EQ(pool, nullptr);
}

TEST_F(BadInput, APoolInUseOrGoneCannotBeDestroyed) {
    pinmem_pool *pool;
    ASSERT_OK(pinmem_pool_create(nullptr, &pool));
    void *block = Malloc(64, pool);
    EXPECT_FAILS(pinmem_pool_destroy(pool), PINMEM_ERR_BUSY, "1 live block");
    EXPECT_FAILS(pinmem_shutdown(), PINMEM_ERR_BUSY, "1 live block");
    ASSERT_OK(pinmem_free_now(block));
    ASSERT_OK(pinmem_pool_destroy(pool));
    EXPECT_FAILS(pinmem_pool_malloc(pool, &block, 64), PINMEM_ERR_ARGUMENT, "destroyed");
    EXPECT_FAILS(pinmem_pool_destroy(pool), PINMEM_ERR_ARGUMENT, "destroyed");
    EXPECT_FAILS(pinmem_pool_destroy(nullptr), PINMEM_ERR_ARGUMENT, "default pool");
}

TEST_F(BadInput, TheHostBackendHasNoStreamButNull) {
    if (kGpu) GTEST_SKIP() << "for the host backend";
    char *block = Malloc(64);
    auto *stream = reinterpret_cast<pinmem_stream>(this);
    EXPECT_FAILS(pinmem_free_async(block, stream), PINMEM_ERR_UNSUPPORTED, "pass NULL");
    EXPECT_FAILS(pinmem_record_stream(block, stream), PINMEM_ERR_UNSUPPORTED, "pass NULL");
    EXPECT_OK(pinmem_record_stream(block + 1, nullptr));
    EXPECT_FAILS(pinmem_record_stream(this, nullptr), PINMEM_ERR_INVALID_PTR, "not in a live block");
    EXPECT_OK(pinmem_free_async(block, nullptr));
}

}  // namespace
