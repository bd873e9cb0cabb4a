#include "tests/pool/model.h"

#include <random>

size_t ChooseSize(const Choose &choose, unsigned bits) {
    static constexpr size_t kRepeating[] = {0, 64, 4096, 8192, 12345, 64 * KiB};
    if (choose(3) == 0) return kRepeating[choose(std::size(kRepeating))];
    const size_t least = size_t{1} << choose(bits);
    return least + choose(least);
}

pinmem_status ChooseFree(const Choose &choose, void *block) {
    const uint64_t choice = choose(16);
    return choice == 0 ? pinmem_free(block) : choice < 4 ? pinmem_free_async(block, nullptr) : pinmem_free_now(block);
}

PoolModel::PoolModel(Choose choose, size_t limit, size_t reserve, unsigned flags)
    : choose_(std::move(choose)), limit_(limit), pool_(limit, reserve, flags) {}

void PoolModel::Allocate(size_t size, size_t alignment) {
    const bool waits = alignment == 1 && choose_(8) == 0;
    void *pointer;
    const pinmem_status status = waits ? pinmem_pool_malloc_wait(pool_, &pointer, size, 0)
                                       : pinmem_pool_malloc_aligned(pool_, &pointer, size, alignment);
    // A real device may still have a free pending.
    if (status == (waits ? PINMEM_ERR_TIMEOUT : PINMEM_ERR_LIMIT) && (kGpu || !live_.empty())) return;
    ASSERT_OK(status);
    pinmem_block_info info;
    ASSERT_OK(pinmem_query(pointer, &info));
    const size_t promised = size >= 64 * KiB ? PageSize() : size >= KiB ? 256 : 64;
    ASSERT_EQ(Address(pointer) % std::max(alignment, promised), 0U);
    ASSERT_GE(info.size, size);
    char *block = order_.emplace_back(static_cast<char *>(pointer));
    const auto [at, added] = live_.emplace(block, info.size);
    ASSERT_TRUE(added);
    ASSERT_TRUE(at == live_.begin() || std::prev(at)->first + std::prev(at)->second <= block);
    ASSERT_TRUE(std::next(at) == live_.end() || block + info.size <= std::next(at)->first);
    if (info.size) block[0] = block[info.size - 1] = 1;
    live_bytes_ += info.size;
}

void PoolModel::Free(size_t index) {
    std::swap(order_[index], order_.back());
    char *block = dead_.emplace_back(order_.back());
    order_.pop_back();
    live_bytes_ -= live_.extract(block).mapped();
    if (pinned_.erase(block)) {
        ASSERT_EQ(ChooseFree(choose_, block), PINMEM_ERR_BUSY);
        ASSERT_OK(pinmem_unpin(block, 1));
    }
    ASSERT_OK(ChooseFree(choose_, block));
}

// Enough pairs to have a size cached, and to earn the arena's bias.
void PoolModel::Churn() {
    const size_t size = ChooseSize(choose_, 17);
    void *block;
    for (size_t pairs = choose_(256); pairs && pinmem_pool_malloc(pool_, &block, size) == PINMEM_OK; pairs--) {
        ASSERT_EQ(live_.count(static_cast<char *>(block)), 0U);
        ASSERT_OK(pinmem_free_now(block));
    }
}

void PoolModel::Annotate() {
    char *block = order_[choose_(order_.size())];
    if (choose_(2)) {
        ASSERT_OK(pinmem_record_stream(block, nullptr));
    } else if (live_[block] && pinned_.insert(block).second) {
        ASSERT_OK(pinmem_pin(block, 1));
    }
}

void PoolModel::Look() {
    const uintptr_t freed = Address(dead_[choose_(dead_.size())]);
    char *probe = reinterpret_cast<char *>(freed + (choose_(2) ? choose_(9000) : 0));
    const auto after = live_.upper_bound(probe);
    const auto owner = after == live_.begin() ? live_.end() : std::prev(after);
    const bool inside = owner != live_.end() && (probe == owner->first || probe < owner->first + owner->second);
    pinmem_block_info info;
    ASSERT_EQ(pinmem_query(probe, &info), inside ? PINMEM_OK : PINMEM_ERR_NOT_FOUND);
    ASSERT_EQ(info.base, inside ? owner->first : nullptr);
    if (probe && !live_.count(probe)) ASSERT_EQ(pinmem_free_now(probe), PINMEM_ERR_INVALID_PTR);
}

void PoolModel::CompareStats() {
    const pinmem_stats stats = Stats(pool_);
    ASSERT_EQ(stats.live_blocks, live_.size());
    ASSERT_EQ(stats.live_bytes, live_bytes_);
    ASSERT_LE(stats.peak_pinned_bytes, limit_);
}

void PoolModel::Step(unsigned growth) {
    const uint64_t choice = choose_(256);
    if (choice == 255) {
        ASSERT_OK(pinmem_pool_trim(pool_, choose_(limit_)));
    } else if (choice >= 252) {
        Churn();
    } else if (choice >= 240) {
        CompareStats();
    } else if (choice >= 230) {
        if (!order_.empty()) Annotate();
    } else if (choose_(100) < growth) {
        const size_t size = ChooseSize(choose_, 19);
        Allocate(size, size_t{1} << (choose_(4) ? 0 : choose_(15)));
    } else if (!order_.empty()) {
        Free(choose_(order_.size()));
    }
    Look();
}

void PoolModel::Finish() {
    CompareStats();
    while (!order_.empty()) Free(order_.size() - 1);
    ASSERT_OK(pinmem_shutdown());
    EXPECT_OK(pinmem_free_now(Malloc(limit_, pool_)));
}

Choose AtRandom(uint64_t seed) {
    return [random = std::mt19937_64(seed)](uint64_t bound) mutable { return random() % bound; };
}

void RunPoolModel(uint64_t seed, size_t limit, size_t reserve, unsigned flags) {
    PoolModel model(AtRandom(seed), limit, reserve, flags);
    for (int step = 0; step < 6000 && !testing::Test::HasFailure(); step++) {
        SCOPED_TRACE(step);
        model.Step(step / 1000 % 2 ? 40 : 60);
    }
    model.Finish();
}
