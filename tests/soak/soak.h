// What the soak's processes share. A supervisor forks the ranks, and now and then a victim that is to be killed.
#pragma once

#include <pinmem/pinmem.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

constexpr size_t KiB = 1024, MiB = 1024 * KiB;
constexpr int kRanks = 3, kThreads = 4;

// The group's doubles are cut into spans, which cross ranks. An update adds 1 to all of a span.
constexpr size_t kEdges[] = {0, 1, 4, 600, 1200, 5000, 9000}, kSpans = std::size(kEdges) - 1;
constexpr size_t kGroupBytes = kEdges[kSpans] * sizeof(double);

using Counter = std::atomic<uint64_t>;
using Random = std::mt19937_64;

// Relaxed, so that counting does not hide a race from ThreadSanitizer.
inline void Count(Counter &counter, uint64_t amount = 1) {
    counter.fetch_add(amount, std::memory_order_relaxed);
}

// In memory that all the processes map.
struct Board {
    uint64_t seed;
    std::atomic<bool> time_is_up, last_round;
    Counter updates[kSpans];  // in this round
    Counter victims_wanted;
    Counter rounds, calls, refusals, faults, copies, kills;
};

inline std::string GroupName(const Board &board, const char *purpose) {
    return "soak " + std::to_string(board.seed) + purpose;
}

[[noreturn]] inline void Fail(const char *file, int line, const char *condition) {
    std::fprintf(stderr, "%s:%d: failed: %s\nthe last error: %s\n", file, line, condition, pinmem_last_error());
    std::abort();
}

#define CHECK(condition) ((condition) ? (void)0 : Fail(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) CHECK((call) == PINMEM_OK)

// Runs rounds until the time is up. False if the process's memory has grown.
bool RunRank(Board &board, int rank);

// Adds 1 to a span, or checks that it is not torn, and gives the group's answer. *added says which it was.
pinmem_status UseSpan(pinmem_grp *grp, size_t span, Random &random, bool *added);

// The two ranks of a group. The victim is killed while it updates, and the other must find no span torn.
[[noreturn]] void RunVictim(Board &board);
void OutliveVictim(Board &board);
