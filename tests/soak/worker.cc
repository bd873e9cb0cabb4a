#include "tests/soak/worker.h"

#include <algorithm>
#include <memory>

#include "tests/soak/attempt.h"
#include "tests/soak/bias.h"
#include "tests/soak/streams.h"

namespace {

constexpr int kSteps = 600;
constexpr size_t kMostHeld = 24, kStride = 509;  // words: just under a page

using Held = std::unique_ptr<Block>;

class Worker {
 public:
    Worker(Rank &rank, int number, uint64_t seed, uint64_t *landing)
        : rank_(rank), random_(seed), streams_(rank.streams[number % kSoakDevices]), landing_(landing) {
        UseDevice(number % kSoakDevices);
    }

    void Run() {
        for (int step = 0; step < kSteps; step++) Step();
        for (Held &block : held_) Free(std::move(block));
        for (auto &place : rank_.shelf) Free(Held(place.exchange(nullptr)));
        CheckCopies();
    }

 private:
    size_t Below(size_t bound) { return random_() % bound; }
    pinmem_pool *AnyPool() { return rank_.pools[Below(rank_.pools.size())]; }
    pinmem_stream AnyStream() { return streams_[Below(kStreamsEach)]; }
    template <class Call>
    bool Try(Call call) {
        return Attempt(rank_.board, random_, call);
    }
    template <class Call>
    void Must(Call call) {
        Insist(rank_.board, random_, call);
    }

    void Step() {
        const size_t choice = Below(100);
        if (choice < 36) return Keep(Allocate(AnyPool(), AnySize()));
        if (choice < 56) return Free(Pick());
        if (choice < 72) return Keep(Held(rank_.shelf[Below(std::size(rank_.shelf))].exchange(Pick().release())));
        if (choice < 80) return Inspect(Pick());
        if (choice < 84) return PinOwnMemory();
        if (choice < 94) return UseGroup();
        if (choice < 97) return Burst();
        if (choice < 98) return UsePoolOfOwn();
        Manage();
    }

    size_t AnySize() {
        static constexpr size_t kRepeating[] = {64, 4096, 8192, 12344, 64 * KiB};
        return Below(3) ? 8 + Below(size_t{8} << Below(16)) : kRepeating[Below(std::size(kRepeating))];
    }

    void Keep(Held block) {
        if (block) held_.push_back(std::move(block));
        if (held_.size() > kMostHeld) Free(Pick());
    }

    Held Pick() {
        if (held_.empty()) return nullptr;
        std::swap(held_[Below(held_.size())], held_.back());
        Held block = std::move(held_.back());
        held_.pop_back();
        return block;
    }

    Held Allocate(pinmem_pool *pool, size_t size) {
        const size_t alignment = size_t{1} << (Below(8) ? 0 : Below(15));
        const bool waits = alignment == 1 && Below(64) == 0;
        void *start = this;
        if (!Try([&] {
                return waits ? pinmem_pool_malloc_wait(pool, &start, size, 1)
                             : pinmem_pool_malloc_aligned(pool, &start, size, alignment);
            })) {
            CHECK(!start);
            return nullptr;
        }
        CHECK(reinterpret_cast<uintptr_t>(start) % std::max<size_t>(alignment, 64) == 0);
        Held block(new Block{static_cast<uint64_t *>(start), size / 8, random_(), pool, 0});
        for (size_t i = 0; i < block->count; i += kStride) block->words[i] = block->tag;
        block->words[block->count - 1] = block->tag;
        // The registry refuses a block that overlaps another.
        const pinmem_range range = {start, size};
        if (Below(4) == 0) Must([&] { return pinmem_regions_register(rank_.domain, 0, &range, 1, &block->region); });
        return block;
    }

    // The copy runs as late as it can, and must still find the tag.
    void StartCopy(const Block &block, pinmem_stream stream) {
        if (expected_.size() == kLandingWords) CheckCopies();
        CopyLater(&landing_[expected_.size()], block.words, sizeof block.tag, stream);
        expected_.push_back(block.tag);
    }

    void CheckCopies() {
        for (int i = 0; i < kStreamsEach; i++) Finish(streams_[i]);
        CHECK(std::equal(expected_.begin(), expected_.end(), landing_));
        Count(rank_.board.copies, expected_.size());
        expected_.clear();
    }

    void Free(Held block, size_t kinds = 16) {
        if (!block) return;
        for (size_t i = 0; i < block->count; i += kStride) CHECK(block->words[i] == block->tag);
        CHECK(block->words[block->count - 1] == block->tag);
        const pinmem_region_ref region = pinmem_ref_handle(block->region);
        if (block->region) CHECK_OK(pinmem_regions_unregister(rank_.domain, &region, 1));
        const size_t kind = Below(kinds);
        if (kind < 10) return Must([&] { return pinmem_free_now(block->words); });
        pinmem_stream stream = AnyStream();
        StartCopy(*block, stream);
        Must([&] { return kind == 15 ? pinmem_free(block->words) : pinmem_free_async(block->words, stream); });
    }

    void Inspect(Held block) {
        if (!block) return;
        uint64_t *inside = &block->words[Below(block->count)];
        pinmem_block_info info;
        CHECK_OK(pinmem_query(inside, &info));
        CHECK(info.base == block->words && info.size >= 8 * block->count && info.pool == block->pool);
        pinmem_range range;
        CHECK(pinmem_region_find(rank_.domain, inside, &range) == (block->region ? PINMEM_OK : PINMEM_ERR_NOT_FOUND));
        CHECK(range.ptr == (block->region ? block->words : nullptr));
        CHECK(pinmem_free_now(reinterpret_cast<char *>(inside) + 1) == PINMEM_ERR_INVALID_PTR);
        if (Below(2)) {
            pinmem_stream stream = AnyStream();
            StartCopy(*block, stream);
            Must([&] { return pinmem_record_stream(inside, stream); });
        } else {
            Must([&] { return pinmem_pin(inside, 8); });
            CHECK(pinmem_free_now(block->words) == PINMEM_ERR_BUSY);
            Must([&] { return pinmem_unpin(inside, 8); });
        }
        Keep(std::move(block));
    }

    void PinOwnMemory() {
        char *outer = &rank_.pinnable[kPinStep * Below(kPinRanges)], *inner = outer + Below(100);
        if (!Try([&] { return pinmem_pin(outer, kPinStep); })) return;
        Must([&] { return pinmem_pin(inner, 100); });
        Must([&] { return pinmem_unpin(outer, kPinStep); });
        void *on_device;
        CHECK_OK(pinmem_device_pointer(outer, &on_device));
        Must([&] { return pinmem_unpin(inner, 100); });
    }

    void UseGroup() {
        const size_t span = Below(kSpans);
        bool added = false;
        Must([&] { return UseSpan(rank_.grp, span, random_, &added); });
        if (added) Count(rank_.board.updates[span]);
    }

    // Long enough on one pool to use its caches and its bias, which the other threads then take away.
    void Burst() {
        pinmem_pool *pool = AnyPool();
        InviteBias(pool);
        const size_t repeated = AnySize();
        for (size_t pairs = Below(100); pairs; pairs--) {
            Held block = Allocate(pool, Below(2) ? repeated : 8 + Below(16 * KiB));
            if (!block) return;
            Free(std::move(block), 10);
        }
    }

    void UsePoolOfOwn() {
        const size_t limit = Below(2) * 256 * KiB;
        const pinmem_pool_options options = {"own", limit, Below(3) * 128 * KiB,
                                             Below(2) ? unsigned{PINMEM_MAP_AND_REGISTER} : 0, 0};
        pinmem_pool *pool;
        if (!Try([&] { return pinmem_pool_create(&options, &pool); })) return;
        Held blocks[6];
        for (Held &block : blocks) block = Allocate(pool, AnySize());
        if (blocks[0]) CHECK(pinmem_pool_destroy(pool) == PINMEM_ERR_BUSY);
        for (Held &block : blocks) Free(std::move(block));
        Must([&] { return pinmem_pool_destroy(pool); });
    }

    void Manage() {
        pinmem_pool *pool = AnyPool();
        pinmem_stats stats;
        CHECK_OK(pinmem_pool_stats(pool, &stats));
        CHECK(stats.peak_pinned_bytes <= stats.limit_bytes);
        if (Below(2)) Must([&] { return pinmem_pool_trim(pool, Below(2) * Below(MiB)); });
    }

    Rank &rank_;
    Random random_;
    const pinmem_stream *streams_;
    uint64_t *landing_;
    std::vector<uint64_t> expected_;
    std::vector<Held> held_;
};

}  // namespace

void RunWorker(Rank &rank, int number, uint64_t seed, uint64_t *landing) {
    Worker(rank, number, seed, landing).Run();
}

pinmem_status UseSpan(pinmem_grp *grp, size_t span, Random &random, bool *added) {
    const size_t first = kEdges[span], count = kEdges[span + 1] - first, kind = random() % 3;
    std::vector<double> values(count, 1);
    *added = kind != 0;
    if (kind == 0) {
        const pinmem_status status = pinmem_grp_get(grp, 8 * first, 8 * count, values.data());
        CHECK(std::equal(values.begin() + 1, values.end(), values.begin()));
        return status;
    }
    if (kind == 1) return pinmem_grp_sum_reduction(grp, values.data(), first, count);
    void *data;
    if (const pinmem_status status = pinmem_grp_obtain_readwrite(grp, 8 * first, 8 * count, &data)) return status;
    for (size_t i = 0; i < count; i++) static_cast<double *>(data)[i]++;
    CHECK_OK(pinmem_grp_release_readwrite(grp, data, 8 * first, 8 * count));
    return PINMEM_OK;
}
