// A rank's rounds. Each has new threads, and ends with a check that nothing is lost.
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "tests/soak/attempt.h"
#include "tests/soak/streams.h"
#include "tests/soak/worker.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers' names
extern "C" __attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes();
extern "C" __attribute__((weak)) void __tsan_acquire(void *address);
// NOLINTEND(bugprone-reserved-identifier)

namespace {

// Unlike the resident size this leaves out a sanitizer's own memory, and so shows a much smaller leak.
size_t HeapBytes() {
    if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    return static_cast<size_t>(heap.uordblks) + static_cast<size_t>(heap.hblkhd);
}

size_t ResidentBytes() {
    size_t size = 0, pages = 0;
    CHECK(std::ifstream("/proc/self/statm") >> size >> pages);
    return pages * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

void RunThreads(Rank &rank, Random &random, bool with_victim) {
    uint64_t *landings;
    CHECK_OK(pinmem_new(&landings, kThreads * kLandingWords));
    std::vector<std::thread> threads(kThreads);
    for (int i = 0; i < kThreads; i++) {
        threads[i] = std::thread(RunWorker, std::ref(rank), i, random(), landings + i * kLandingWords);
    }
    if (with_victim) OutliveVictim(rank.board);
    for (std::thread &thread : threads) thread.join();
    CHECK_OK(pinmem_free_now(landings));
}

void CheckEveryUpdateArrived(Rank &rank) {
    CHECK_OK(pinmem_grp_sync(rank.grp));
    std::vector<double> values(kEdges[kSpans]);
    CHECK_OK(pinmem_grp_get(rank.grp, 0, kGroupBytes, values.data()));
    for (size_t span = 0; span < kSpans; span++) {
        const auto updates = static_cast<double>(rank.board.updates[span]);
        for (size_t i = kEdges[span]; i < kEdges[span + 1]; i++) CHECK(values[i] == updates);
    }
}

void CheckNothingIsLeft(Rank &rank) {
    CHECK_OK(pinmem_shutdown());
    for (pinmem_pool *pool : rank.pools) {
        pinmem_stats stats;
        CHECK_OK(pinmem_pool_stats(pool, &stats));
        CHECK(!stats.live_blocks && !stats.live_bytes && !stats.pending_bytes && !stats.pinned_bytes);
        CHECK(stats.pin_calls == stats.unpin_calls);
    }
    const auto refuse = [](const pinmem_region_info *, void *) -> int { Fail(__FILE__, __LINE__, "a region is left"); };
    CHECK_OK(pinmem_domain_visit(rank.domain, nullptr, refuse, nullptr));
#ifdef PINMEM_SIMULATED
    const sim::Usage usage = sim::InUse();
    CHECK(!usage.pinned_bytes && !usage.events && !usage.pageable_copies);
#endif
    // No byte stays charged.
    pinmem_stats stats;
    void *all;
    CHECK_OK(pinmem_pool_stats(nullptr, &stats));
    CHECK_OK(pinmem_malloc(&all, stats.limit_bytes));
    CHECK_OK(pinmem_free_now(all));
    CHECK_OK(pinmem_pool_trim(nullptr, 0));
}

// The first half is for warming up: caches, records and a sanitizer's own memory all grow to a bound.
bool IsFlat(int me, const char *what, const std::vector<size_t> &rounds, size_t slack) {
    const auto most = [&](size_t quarter) {
        const size_t *all = rounds.data(), first = rounds.size() * quarter / 4;
        return *std::max_element(all + first, all + std::max(first + 1, rounds.size() * (quarter + 1) / 4));
    };
    constexpr size_t kRoundsToJudge = 200;
    const size_t before = std::max(most(0), most(1));
    const bool judged = rounds.size() >= kRoundsToJudge, flat = most(3) <= before + before / 10 + slack;
    const char *verdict = flat ? "flat" : "GROWING";
    std::printf("rank %d: most %s in each quarter: %zu, %zu, %zu and %zu KiB: %s\n", me, what, most(0) / KiB,
                most(1) / KiB, most(2) / KiB, most(3) / KiB, judged ? verdict : "too few rounds to judge");
    return flat || !judged;
}

}  // namespace

bool RunRank(Board &board, int me) {
    setenv("PINMEM_LIMIT", "6M", 1);
    // Under a memory checker the pool takes other paths. One rank takes those, and the others the usual ones.
    setenv("PINMEM_CHECKERS", me == 1 ? "on" : "off", 1);
    InjectVendorFaults();
    Random random(board.seed + static_cast<uint64_t>(me));
    Rank rank{board};
    for (int device = 0; device < kSoakDevices; device++) {
        UseDevice(device);
        for (pinmem_stream &stream : rank.streams[device]) stream = CreateStream();
    }
    CHECK_OK(pinmem_domain_open("soak", &rank.domain));
    rank.pools.push_back(nullptr);
    for (const pinmem_pool_options &options : {pinmem_pool_options{"tight", MiB, 0, 0, 0},
                                               {"fixed", MiB, MiB, 0, 0},
                                               {"registered", 0, 256 * KiB, PINMEM_MAP_AND_REGISTER, 0}}) {
        CHECK_OK(pinmem_pool_create(&options, &rank.pools.emplace_back()));
    }

    std::vector<size_t> resident, heap;
    for (bool last = false; !last;) {
        const pinmem_grp_options patient = {600000, 0, 0, 0, 0};
        CHECK_OK(pinmem_grp_open(GroupName(board, "").c_str(), me, kRanks, &patient, &rank.grp));
        if (me == 0) std::ranges::fill(board.updates, 0);
        CHECK_OK(pinmem_grp_set_localsize(rank.grp, kGroupBytes / kRanks));
        RunThreads(rank, random, me == 0 && resident.size() % 4 == 0);
        if (me == 0) board.last_round = board.time_is_up.load();
        CheckEveryUpdateArrived(rank);
        last = board.last_round;
        CHECK_OK(pinmem_grp_sync(rank.grp));
        CHECK_OK(pinmem_grp_close(rank.grp));
        CheckNothingIsLeft(rank);
        heap.push_back(HeapBytes() - (resident.capacity() + heap.capacity()) * sizeof(size_t));
        resident.push_back(ResidentBytes());
        if (me == 0) Count(board.rounds);
    }
    for (pinmem_pool *pool : rank.pools) CHECK(!pool || pinmem_pool_destroy(pool) == PINMEM_OK);
    CHECK_OK(pinmem_domain_close(rank.domain));
    const bool heap_is_flat = IsFlat(me, "from malloc", heap, 128 * KiB);
    // ThreadSanitizer keeps a clock for each address that an atomic has ever been at, and so grows by itself.
    if (__tsan_acquire) return heap_is_flat;
    return IsFlat(me, "resident", resident, 2 * MiB) && heap_is_flat;
}
