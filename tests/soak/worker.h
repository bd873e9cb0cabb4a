// One thread's share of a round.
#pragma once

#include <vector>

#include "tests/soak/soak.h"

// A live block, whose words hold its tag.
struct Block {
    uint64_t *words;
    size_t count;
    uint64_t tag;
    pinmem_pool *pool;
    pinmem_region region;  // 0 if it is not registered
};

constexpr int kSoakDevices = 2, kStreamsEach = 2;
constexpr size_t kPinStep = 3000, kPinRanges = 16;  // neighbours share pages
constexpr size_t kLandingWords = 64;

// What the threads of a rank share.
struct Rank {
    Board &board;
    pinmem_grp *grp = nullptr;
    pinmem_domain *domain = nullptr;
    std::vector<pinmem_pool *> pools{};
    pinmem_stream streams[kSoakDevices][kStreamsEach] = {};
    std::atomic<Block *> shelf[32] = {};  // for blocks that change threads
    char pinnable[kPinStep * kPinRanges] = {};
};

// `landing` is kLandingWords of pinned memory, for copies. It frees all that it holds, and empties the shelf.
void RunWorker(Rank &rank, int number, uint64_t seed, uint64_t *landing);
