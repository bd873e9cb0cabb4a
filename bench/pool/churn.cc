// The time of a free and an allocation, once warm, on one thread.
#include "bench/pool/churn.h"

namespace {

constexpr size_t kSteps = 1 << 18;  // too many for the branch predictor to learn

void Race(const std::string &section, const std::string &work, double target, const std::function<Script()> &make,
          bool direct_too = false) {
    Row(section, work, [&](auto &, auto &) {
        const Script script = make();
        Pinmem pinmem;
        const std::unique_ptr<Peer> torch = MakeTorch(), thrust = MakeThrust32(), older = MakeThrust30(),
                                    direct = MakeDirect();
        Player on_pinmem(pinmem, script);
        Player<Peer> on_torch(*torch, script), on_thrust(*thrust, script), on_older(*older, script),
            on_direct(*direct, script);
        std::vector entrants = {on_pinmem.Warm("pinmem"), on_torch.Warm("PyTorch"), on_older.Warm("Thrust 3.0"),
                                on_thrust.Warm("Thrust 3.2")};
        if (direct_too) entrants.push_back({"direct pinning", [&] { return on_direct.Play(8); }});
        bench::Contest(section, work, target, entrants);
    });
}

Script Repeating(std::vector<size_t> sizes) {
    return {sizes.size(), kSteps, [&](size_t, size_t slot, auto &) { return sizes[slot]; }};
}

// Pools of a given limit, taken in turn. A refusal is an answer like any other.
class Pools {
 public:
    Pools(size_t count, size_t limit) : pools_(count) {
        const pinmem_pool_options options = {nullptr, limit, 0, 0, 0};
        for (pinmem_pool *&pool : pools_) Check(pinmem_pool_create(&options, &pool));
    }
    ~Pools() {
        for (pinmem_pool *pool : pools_) pinmem_pool_destroy(pool);
    }
    void Allocate(Block &block, size_t size) {
        const pinmem_status status = pinmem_pool_malloc(pools_[turn_], &block.data, size);
        if (status != PINMEM_ERR_LIMIT) Check(status);
        if (++turn_ == pools_.size()) turn_ = 0;
    }
    static void Free(const Block &block) { Pinmem::Free(block); }

 private:
    std::vector<pinmem_pool *> pools_;
    size_t turn_ = 0;
};

struct Torches {
    explicit Torches(size_t count) : all(count) {
        for (auto &one : all) one = MakeTorch();
    }
    void Allocate(Block &block, size_t size) {
        all[turn]->Allocate(block, size);
        block.data = all[turn].get();
        if (++turn == all.size()) turn = 0;
    }
    static void Free(const Block &block) {
        if (block.data) static_cast<Torch *>(block.data)->Free(block);
    }
    std::vector<std::unique_ptr<Torch>> all;
    size_t turn = 0;
};

void RacePools(const std::string &work, size_t count, Band band, double limit_over_live) {
    Row("Other workloads", work, [&](auto &section, auto &) {
        const Script script = band.Make(kSteps);
        Pools pools(count, static_cast<size_t>(limit_over_live * static_cast<double>(script.PeakLive())));
        Torches torches(count);
        Player ours(pools, script);
        Player theirs(torches, script);
        bench::Contest(section, work, 0,
                       {ours.Warm("pinmem"), theirs.Warm(limit_over_live > 0 ? "PyTorch, no limit" : "PyTorch")});
    });
}

}  // namespace

void TimeChurn() {
    for (const Band &band : kBands) {
        Race(
            "Allocation", std::string("random sizes, ") + band.name, band.most <= 4 * KiB ? 4 : 2,
            [&] { return band.Make(kSteps); }, true);
    }
    Race("Allocation", "4 buffers of repeating sizes, 100 B to 3 KB", 4,
         [] { return Repeating({100, 512, 1500, 3000}); });
    Race("Allocation", "4 buffers of repeating sizes, 10 KB to 1 MiB", 4,
         [] { return Repeating({10000, 65536, 300000, MiB}); });
    Race("Allocation", "8 buffers of repeating sizes, 1 to 256 MiB", 4,
         [] { return Repeating({MiB, 3 * MiB, 3 * MiB, 10000000, 16 * MiB, 50000000, 64 * MiB, 256 * MiB}); });

    for (size_t slots : {1000, 10000, 100000, 1000000}) {
        for (Band band : {Band{"64 B to 4 KiB", 64, 4 * KiB, slots}, Band{"4 to 6 KiB", 4 * KiB, 6 * KiB, slots}}) {
            Race("Many live blocks", std::to_string(slots) + " of " + band.name, 0,
                 [&] { return band.Make(std::max(kSteps, slots)); });
        }
    }

    for (Band band : {Band{"64 B to 4 KiB", 64, 4 * KiB, 1}, Band{"64 B to 16 MiB", 64, 16 * MiB, 1}}) {
        Race("Other workloads", std::string("one live block of ") + band.name, 0, [&] { return band.Make(kSteps); });
    }
    Race("Other workloads", "phases of different sizes", 0, [] {
        return Script(256, kSteps, [](size_t step, size_t, auto &random) {
            const size_t least = size_t{64} << (step / 8192 * 7 % 16);
            return LogUniform(random, least, 4 * least);
        });
    });
    Race("Other workloads", "long-lived blocks among short-lived ones", 0, [] {
        return Script(4096, kSteps, [](size_t step, size_t &slot, auto &random) {
            if (step >= 4096 && random() % 100) slot %= 32;
            return LogUniform(random, 256, MiB);
        });
    });
    Race("Other workloads", "any size from 64 B to 16 MiB", 0, [] { return Band{"", 64, 16 * MiB, 512}.Make(kSteps); });
    Race("Other workloads", "200 sizes that are whole pages", 0,
         [] { return Script(1024, kSteps, [](size_t, size_t, auto &random) { return (1 + random() % 200) * 4096; }); });
    RacePools("300 pools, 64 B to 64 KiB", 300, {"", 64, 64 * KiB, 4096}, 0);
    RacePools("a limit 5% over the peak, 64 B to 1 MiB", 1, {"", 64, MiB, 1024}, 1.05);
    RacePools("a limit 15% under the peak, with refusals", 1, {"", 64, MiB, 1024}, 0.85);
}
