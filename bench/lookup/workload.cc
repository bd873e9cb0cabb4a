#include "bench/lookup/workload.h"

#include <cmath>
#include <random>

namespace bench {

std::vector<pinmem_range> Layout(const std::string &name, size_t count) {
    std::mt19937_64 random(count);
    const auto between = [&](double least, double most) {
        return static_cast<size_t>(least * std::pow(most / least, std::generate_canonical<double, 53>(random)));
    };
    const size_t spread = (size_t{1} << 47) / count;
    std::vector<pinmem_range> regions;
    for (uintptr_t at = 0x7f0000000000; regions.size() < count; at += regions.back().size) {
        size_t size = between(64, name == "mixed" ? 1 << 20 : 576) / 64 * 64;
        if (name == "sparse") {
            size = between(64, 4096);
            at += random() % (2 * spread);
        } else if (name == "clustered") {
            size = between(1, 65);
            if (random() % 100 == 0) at += random() % (200 * spread);
        } else if (name == "huge") {
            size = between(0x1p30, 0x1p42);
        }
        regions.push_back({reinterpret_cast<const void *>(at), size});
    }
    return regions;
}

std::vector<Pass> Passes(const std::vector<pinmem_range> &regions, bool shuffled) {
    std::mt19937_64 random(1);
    std::vector<Pass> passes(std::max<size_t>(1, 64000 / regions.size()));
    for (Pass &pass : passes) {
        pass.insert = regions;
        for (const pinmem_range &region : regions) {
            pass.find.push_back(static_cast<const char *>(region.ptr) + random() % region.size);
            pass.remove.push_back(pinmem_ref_pointer(region.ptr));
        }
        if (!shuffled) continue;
        std::ranges::shuffle(pass.insert, random);
        std::ranges::shuffle(pass.find, random);
        std::ranges::shuffle(pass.remove, random);
    }
    return passes;
}

}  // namespace bench
