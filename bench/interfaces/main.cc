// A pair through each of the other interfaces, against a pair through the C one with the same free.
#define PINMEM_MAGMA_ALONE
#include <pinmem/compat/magma.h>
#include <pinmem/pinmem.hpp>

#include <algorithm>
#include <chrono>
#include <random>

#include "bench/interfaces/loop.h"
#include "bench/table.h"

// What a program calls when libpinmem_magma.so is preloaded. The header has claimed their names.
int PreloadedMalloc(void **ptr, size_t size) __asm__("magma_malloc_pinned");
int PreloadedFree(void *ptr, const char *func, const char *file, int line) __asm__("magma_free_pinned_internal");

namespace {

constexpr double kAllowedNs = 5;

int MagmaHeader(const int32_t *counts, int32_t n) {
    return Each(counts, n, [](size_t count) {
        double *array;
        return magma_dmalloc_pinned(&array, count) || magma_free_pinned(array);
    });
}

int MagmaPreloaded(const int32_t *counts, int32_t n) {
    return Each(counts, n, [](size_t count) {
        void *block;
        return PreloadedMalloc(&block, count * sizeof(double)) || PreloadedFree(block, "", __FILE__, __LINE__);
    });
}

template <class Free>
int Allocator(const int32_t *counts, int32_t n) {
    return Each(counts, n, [allocator = pinmem::allocator<double, Free>()](size_t count) mutable {
        allocator.deallocate(allocator.allocate(count), count);
        return false;
    });
}

int Resource(const int32_t *counts, int32_t n) {
    std::pmr::memory_resource *volatile unknown = pinmem::default_resource();  // so that the calls stay virtual
    return Each(counts, n, [allocator = std::pmr::polymorphic_allocator<double>(unknown)](size_t count) mutable {
        allocator.deallocate(allocator.allocate(count), count);
        return false;
    });
}

int UniquePtr(const int32_t *counts, int32_t n) {
    return Each(counts, n, [](size_t count) { return !pinmem::make_unique_for_overwrite<double[]>(count); });
}

struct Interface {
    const char *name;
    Loop *loop;
    bool waits;
};

constexpr Interface kInterfaces[] = {
    {"MAGMA header", MagmaHeader, true},
    {"MAGMA preloaded", MagmaPreloaded, true},
    {"C++ allocator", Allocator<pinmem::free_waiting>, true},
    {"C++ allocator, free_now", Allocator<pinmem::free_now>, false},
    {"C++ pmr resource", Resource, true},
    {"C++ unique_ptr", UniquePtr, true},
    {"Fortran, rank 1", fortran_rank_1, false},
    {"Fortran, rank 3", fortran_rank_3, false},
    {"Fortran, rank 3, lower bounds", fortran_bounds, false},
    {"vendored in a plugin", vendored_free_now, false},
};

struct Sizes {
    const char *name;
    int32_t least, most;  // bytes
};

constexpr Sizes kSizes[] = {
    {"256 B", 256, 256}, {"up to 4 KiB", 32, 4096}, {"1 MiB", 1 << 20, 1 << 20}, {"64 KiB to 1 MiB", 1 << 16, 1 << 20}};

double NsPerPair(Loop *loop, const std::vector<int32_t> &counts) {
    const auto start = std::chrono::steady_clock::now();
    if (loop(counts.data(), static_cast<int32_t>(counts.size()))) {
        std::fprintf(stderr, "an allocation failed: %s\n", pinmem_last_error());
        std::exit(1);
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    return time.count() / static_cast<double>(counts.size());
}

double Median(std::vector<double> times) {
    std::ranges::sort(times);
    return times[times.size() / 2];
}

}  // namespace

int main() {
    const std::string section = std::string("A pair through each interface, on the ") + pinmem_backend_name() +
                                " backend; the target is at most 5 ns more than through C";
    for (const Sizes &sizes : kSizes) {
        std::mt19937 random(1);
        std::uniform_int_distribution<int32_t> bytes(sizes.least, sizes.most);
        std::vector<int32_t> counts(20000);
        for (int32_t &count : counts) count = bytes(random) / 32 * 4;

        for (const Interface &interface : kInterfaces) {
            // They take turns, so that a drift in the machine's speed touches both alike.
            std::vector<double> ours, theirs;
            for (int turn = 0; turn < 101; turn++) {
                ours.push_back(NsPerPair(interface.loop, counts));
                theirs.push_back(
                    NsPerPair(interface.waits ? ThroughC<pinmem_free> : ThroughC<pinmem_free_now>, counts));
            }
            const double c = Median(theirs);
            bench::Print({section, std::string(interface.name) + ", " + sizes.name, "ns", Median(ours),
                          interface.waits ? "C, pinmem_free" : "C, pinmem_free_now", c, c / (c + kAllowedNs)});
        }
    }
}
