// The regions that the registry's benchmarks use, and how they are timed and chosen.
#pragma once

#include <pinmem/registry.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace bench {

constexpr size_t kBatch = 64;

// mixed: 64 B to 1 MiB, end to end. packed: 64 to 512 B, end to end. sparse: 64 B to 4 KiB, all over 47 bits.
// clustered: runs of 1 to 200 regions of 1 to 64 B, far apart. huge: 1 GiB to 4 TiB, end to end.
// Returns the regions in order of address.
std::vector<pinmem_range> Layout(const std::string &name, size_t count);

// The regions in the order of each phase. A small layout comes with many, so that the CPU cannot learn one.
struct Pass {
    std::vector<pinmem_range> insert;
    std::vector<const void *> find;  // an address inside each
    std::vector<pinmem_region_ref> remove;
};
std::vector<Pass> Passes(const std::vector<pinmem_range> &regions, bool shuffled);

// Whether a part of this name holds every word on the command line.
bool Selected(const std::string &name);

inline void Require(bool condition) {
    if (condition) return;
    std::fprintf(stderr, "a call gave the wrong answer: %s\n", pinmem_last_error());
    std::exit(1);
}

inline void Ok(pinmem_status status) {
    Require(status == PINMEM_OK);
}

template <class Work>
double Nanoseconds(Work &&work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

// Calls work(first, count) on each batch.
template <class Item, class Work>
void InBatches(const std::vector<Item> &items, size_t batch, Work &&work) {
    for (size_t at = 0; at < items.size(); at += batch) work(&items[at], std::min(batch, items.size() - at));
}

void CompareWithPeers();
void TimeOtherCalls();

}  // namespace bench
