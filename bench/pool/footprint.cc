// Peak bytes pinned over peak bytes asked for, from an empty pool, and how often the pool calls the backend.
#include <map>

#include "bench/pool/churn.h"

namespace {

constexpr size_t kSteps = 65536;

struct FreshPool {
    FreshPool() { Check(pinmem_pool_create(nullptr, &pool)); }
    ~FreshPool() { pinmem_pool_destroy(pool); }
    void Allocate(Block &block, size_t size) const { Check(pinmem_pool_malloc(pool, &block.data, size)); }
    static void Free(const Block &block) { Pinmem::Free(block); }
    [[nodiscard]] pinmem_stats Stats() const {
        pinmem_stats stats;
        Check(pinmem_pool_stats(pool, &stats));
        return stats;
    }
    pinmem_pool *pool = nullptr;
};

double PeakOf(std::unique_ptr<Peer> peer, const Script &script) {
    Player(*peer, script).PlayAll();
    return static_cast<double>(peer->peak_bytes());
}

std::map<std::string, std::vector<bench::Row>> later;  // by section

void PrintLater(const bench::Row &row) {
    later[row.section].push_back(row);
}

// `bound` is the most that the footprint should be, before an allowance of 16 MiB. `seeds` scripts are averaged.
void Measure(const std::string &work, double bound, uint64_t seeds, const std::function<Script(uint64_t seed)> &make) {
    Row("Footprint", work, [&](auto &section, auto &) {
        double ours = 0, torch = 0, thrust = 0, allowed = 0, cold_pins = 0, warm_pins = 0;
        const double share = 1 / static_cast<double>(seeds);
        for (uint64_t seed = 1; seed <= seeds; seed++) {
            const Script script = make(seed);
            const auto live = static_cast<double>(script.PeakLive());
            FreshPool pool;
            Player player(pool, script);
            player.Play(script.steps.size() / 2);
            const uint64_t halfway = pool.Stats().pin_calls;
            player.Play(script.steps.size() - script.steps.size() / 2);
            ours += share * static_cast<double>(pool.Stats().peak_pinned_bytes) / live;
            cold_pins += share * static_cast<double>(pool.Stats().pin_calls);
            warm_pins += share * static_cast<double>(pool.Stats().pin_calls - halfway);
            torch += share * PeakOf(MakeTorch(), script) / live;
            thrust += share * PeakOf(MakeThrust32(), script) / live;
            allowed += share * (bound + 16 * MiB / live);
        }
        bench::Print({section, work, "x", ours, torch < thrust ? "PyTorch" : "Thrust 3.2", std::min(torch, thrust), 0});
        if (bound > 0) PrintLater({"Footprint against its bound", work, "x", ours, "bound", allowed, 1});
        PrintLater({"Pins in the whole run", work, "", cold_pins, "", 0, 0});
        if (make(1).steps.size() >= kSteps)
            PrintLater({"Pins in the second half of the run", work, "", warm_pins, "", 0, 0});
    });
}

Script Growing(size_t slots) {
    return {slots, 250, [&](size_t step, size_t &slot, auto &) {
                slot = step % slots;
                return static_cast<size_t>(static_cast<double>(MiB) * std::pow(1.025, step));
            }};
}

}  // namespace

void MeasureFootprints() {
    for (const Band &band : kBands) {
        Measure(std::string("random sizes, ") + band.name, band.most <= MiB ? 1.12 : 1.4, 4,
                [&](uint64_t seed) { return band.Make(kSteps, seed); });
    }
    Measure("6 buffers of repeating sizes", 1.4, 1, [](uint64_t) {
        static constexpr size_t kSizes[] = {1000, 100000, 5000000, 17 * MiB, 33 * MiB, 100000000};
        return Script(6, kSteps, [](size_t, size_t slot, auto &) { return kSizes[slot]; });
    });
    Measure("6 buffers that each take one of 4 sizes", 1.4, 4, [](uint64_t seed) {
        static constexpr size_t kSizes[] = {100000, 5000000, 17 * MiB, 100000000};
        return Script(6, kSteps, [](size_t, size_t, auto &random) { return kSizes[random() % 4]; }, seed);
    });
    Measure("a growing buffer, freed first", 1.5, 1, [](uint64_t) { return Growing(1); });
    Measure("a growing buffer, copied over", 1.5, 1, [](uint64_t) { return Growing(2); });
    Measure("blocks of 2.08 GiB", 1.01, 1,
            [](uint64_t) { return Script(2, 8, [](size_t, size_t, auto &) { return 208 * GiB / 100; }); });
    Measure("100000 blocks of 64 B to 4 KiB", 1.12, 1,
            [](uint64_t) { return Band{"", 64, 4 * KiB, 100000}.Make(10 * kSteps); });
    Measure("phases of different sizes", 0, 2, [](uint64_t seed) {
        return Script(
            256, kSteps,
            [](size_t step, size_t, auto &random) {
                const size_t least = size_t{64} << (step / 4096 * 7 % 16);
                return LogUniform(random, least, 4 * least);
            },
            seed);
    });
    Measure("200 sizes that are whole pages", 0, 2, [](uint64_t seed) {
        return Script(1024, kSteps, [](size_t, size_t, auto &random) { return (1 + random() % 200) * 4096; }, seed);
    });
    Measure("any size from 64 B to 16 MiB", 0, 2,
            [](uint64_t seed) { return Band{"", 64, 16 * MiB, 512}.Make(kSteps, seed); });

    for (const auto &[section, rows] : later) {
        for (const bench::Row &row : rows) bench::Print(row);
    }
}
