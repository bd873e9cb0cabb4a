// Random use from one thread and from many, checked against a map of the live blocks.
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "tests/pool/fixture.h"

namespace {

using Model = PoolTest;

size_t RandomSize(std::mt19937_64 &random, size_t most) {
    static constexpr size_t kRepeating[] = {0, 64, 4096, 8192, 12345, 64 * KiB};
    if (random() % 3 == 0) return kRepeating[random() % std::size(kRepeating)];
    return static_cast<size_t>(std::exp(std::uniform_real_distribution<>(0, std::log(most))(random)));
}

pinmem_status RandomFree(std::mt19937_64 &random, void *block) {
    const uint64_t choice = random() % 16;
    return choice == 0 ? pinmem_free(block) : choice < 4 ? pinmem_free_async(block, nullptr) : pinmem_free_now(block);
}

void RunModel(uint64_t seed, size_t limit, size_t reserve, unsigned flags) {
    Pool pool(limit, reserve, flags);
    std::mt19937_64 random(seed);
    std::map<char *, size_t> live;
    std::vector<char *> order, dead = {nullptr};
    size_t live_bytes = 0;
    for (int step = 0; step < 6000; step++) {
        SCOPED_TRACE(step);
        pinmem_block_info info;
        if (random() % 100 < (step / 1000 % 2 ? 40U : 60U)) {
            const size_t size = RandomSize(random, 400 * KiB),
                         alignment = size_t{1} << (random() % 4 ? 0 : random() % 15);
            void *pointer;
            const pinmem_status status = pinmem_pool_malloc_aligned(pool, &pointer, size, alignment);
            if (status == PINMEM_ERR_LIMIT && !live.empty()) continue;
            ASSERT_OK(status);
            ASSERT_OK(pinmem_query(pointer, &info));
            ASSERT_EQ(Address(pointer) % alignment, 0U);
            ASSERT_GE(info.size, size);
            char *block = order.emplace_back(static_cast<char *>(pointer));
            const auto [at, added] = live.emplace(block, info.size);
            ASSERT_TRUE(added);
            ASSERT_TRUE(at == live.begin() || std::prev(at)->first + std::prev(at)->second <= block);
            ASSERT_TRUE(std::next(at) == live.end() || block + info.size <= std::next(at)->first);
            if (info.size) block[0] = block[info.size - 1] = 1;
            live_bytes += info.size;
        } else if (!order.empty()) {
            std::swap(order[random() % order.size()], order.back());
            ASSERT_OK(RandomFree(random, order.back()));
            live_bytes -= live.extract(order.back()).mapped();
            dead.push_back(order.back());
            order.pop_back();
        }

        const uintptr_t freed = Address(dead[random() % dead.size()]);
        char *probe = reinterpret_cast<char *>(freed + random() % 2 * (random() % 9000));
        const auto after = live.upper_bound(probe);
        const auto owner = after == live.begin() ? live.end() : std::prev(after);
        const bool inside = owner != live.end() && (probe == owner->first || probe < owner->first + owner->second);
        ASSERT_EQ(pinmem_query(probe, &info), inside ? PINMEM_OK : PINMEM_ERR_NOT_FOUND);
        ASSERT_EQ(info.base, inside ? owner->first : nullptr);
        if (probe && !live.count(probe)) ASSERT_EQ(pinmem_free_now(probe), PINMEM_ERR_INVALID_PTR);
        if (step % 500 == 0) ASSERT_OK(pinmem_pool_trim(pool, random() % limit));
        if (step % 20) continue;
        const pinmem_stats stats = Stats(pool);
        ASSERT_EQ(stats.live_blocks, live.size());
        ASSERT_EQ(stats.live_bytes, live_bytes);
        ASSERT_LE(stats.peak_pinned_bytes, limit);
    }
    for (char *block : order) ASSERT_OK(pinmem_free_now(block));
    ASSERT_OK(pinmem_shutdown());
    EXPECT_OK(pinmem_free_now(Malloc(limit, pool)));
}

TEST_F(Model, SizeOverlapAndStatsHoldUnderEveryOption) {
    RunModel(1, 5 * MiB, 0, 0);
    RunModel(2, MiB, 0, PINMEM_NO_HUGE_PAGES | PINMEM_NONCOHERENT);
    RunModel(3, 3 * MiB, 3 * MiB, PINMEM_WRITE_COMBINED);
    RunModel(4, 4 * MiB, MiB, PINMEM_MAP_AND_REGISTER);
}

TEST_F(Model, ThreadsThatSwapBlocksUnderATightLimitNeverShareOne) {
    Pool pool(3 * MiB);
    std::vector<std::atomic<uintptr_t *>> shelf(64);
    auto work = [&](uint64_t seed) {
        std::mt19937_64 random(seed);
        for (int step = 0; step < 5000; step++) {
            const size_t words = RandomSize(random, 200 * KiB) / sizeof(uintptr_t) + 2;
            uintptr_t *block;
            const pinmem_status status = pinmem_pool_new(pool, &block, words);
            if (status != PINMEM_ERR_LIMIT) ASSERT_OK(status);
            if (block) block[0] = words, block[words - 1] = Address(block);
            block = shelf[random() % shelf.size()].exchange(block);
            if (block) ASSERT_EQ(block[block[0] - 1], Address(block));
            ASSERT_OK(RandomFree(random, block));
            if (random() % 500 == 0) ASSERT_OK(pinmem_pool_trim(pool, 0));
            if (random() % 100 == 0) ASSERT_LE(Stats(pool).pinned_bytes, 3 * MiB);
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
