// Random use from one thread and from many, checked against a map of the live blocks.
#include "tests/pool/model.h"

#include <atomic>
#include <memory>
#include <thread>

namespace {

using Model = PoolTest;

TEST_F(Model, SizeOverlapAndStatsHoldUnderEveryOption) {
    RunPoolModel(1, 5 * MiB, 0, 0);
    RunPoolModel(2, MiB, 0, PINMEM_NO_HUGE_PAGES | PINMEM_NONCOHERENT);
    RunPoolModel(3, 3 * MiB, 3 * MiB, PINMEM_WRITE_COMBINED);
    RunPoolModel(4, 4 * MiB, MiB, PINMEM_MAP_AND_REGISTER);
}

TEST_F(Model, ThreadsThatSwapBlocksUnderATightLimitNeverShareOne) {
    Pool pool(3 * MiB);
    std::vector<std::atomic<uintptr_t *>> shelf(64);
    auto work = [&](uint64_t seed) {
        const Choose choose = AtRandom(seed);
        for (int step = 0; step < 5000; step++) {
            const size_t words = ChooseSize(choose, 18) / sizeof(uintptr_t) + 2;
            uintptr_t *block;
            const pinmem_status status = pinmem_pool_new(pool, &block, words);
            if (status != PINMEM_ERR_LIMIT) ASSERT_OK(status);
            if (block) block[0] = words, block[words - 1] = Address(block);
            block = shelf[choose(shelf.size())].exchange(block);
            if (block) ASSERT_EQ(block[block[0] - 1], Address(block));
            ASSERT_OK(ChooseFree(choose, block));
            if (choose(500) == 0) ASSERT_OK(pinmem_pool_trim(pool, 0));
            if (choose(100) == 0) ASSERT_LE(Stats(pool).pinned_bytes, 3 * MiB);
        }
    };
    std::vector<std::thread> threads;
    for (uint64_t seed = 0; seed < 4; seed++) threads.emplace_back(work, seed);
    for (std::thread &thread : threads) thread.join();
    for (auto &block : shelf) ASSERT_OK(pinmem_free_now(block));
}

TEST_F(Model, ThreadsThatFitTheLimitTogetherAreNeverRefused) {
    Pool pool(MiB, MiB);
    auto work = [&] {
        for (int step = 0; step < 3000; step++) ASSERT_OK(pinmem_free_now(Malloc(256 * KiB, pool)));
    };
    std::vector<std::thread> threads(4);
    for (std::thread &thread : threads) thread = std::thread(work);
    for (std::thread &thread : threads) thread.join();
}

TEST_F(Model, ExactlyOneOfTwoRacingFreesSucceeds) {
    for (size_t size : {64UL, 5000UL}) {
        std::vector<char *> blocks(600);
        for (size_t i = 0; i < blocks.size(); i++) blocks[i] = Malloc(size + i % 2 * i);
        std::atomic<size_t> ready{0}, freed{0};
        auto work = [&] {
            for (ready++; ready < 2;) std::this_thread::yield();
            for (char *block : blocks) freed += pinmem_free_now(block) == PINMEM_OK;
        };
        std::thread other(work);
        work();
        other.join();
        EXPECT_EQ(freed, blocks.size());
    }
}

TEST_F(Model, ShortThreadsAndShortPoolsLeaveNothingBehind) {
    for (int i = 0; i < 100; i++) {
        Pool pool;
        std::thread([&] {
            // This free comes while the thread's other state is being destroyed.
            thread_local std::unique_ptr<char, decltype(&pinmem_free)> late(Malloc(64), pinmem_free);
            EXPECT_OK(pinmem_free_now(Malloc(1000, pool)));
        }).join();
    }
    EXPECT_LE(Stats().pinned_bytes, MiB);
}

}  // namespace
