// Workloads as scripts. Each step frees the block in one slot and allocates another in its place.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "bench/contest.h"
#include "bench/pool/allocators.h"

struct Script {
    struct Step {
        uint64_t slot : 24, size : 40;
    };

    // The first steps fill the slots in order. The others pick one at random, unless they are told which.
    template <class SizeOfStep>
    Script(size_t slot_count, size_t step_count, SizeOfStep size_of, uint64_t seed = 1) : slots(slot_count) {
        std::mt19937_64 random(seed);
        for (size_t i = 0; i < slots + step_count; i++) {
            size_t slot = i < slots ? i : random() % slots;
            const size_t size = size_of(i, slot, random);
            steps.push_back({slot, size});
        }
    }

    [[nodiscard]] size_t PeakLive() const {
        std::vector<size_t> sizes(slots);
        size_t live = 0, peak = 0;
        for (Step step : steps)
            peak = std::max(peak, live += step.size - std::exchange(sizes[step.slot], size_t{step.size}));
        return peak;
    }

    size_t slots;
    std::vector<Step> steps;
};

inline size_t LogUniform(std::mt19937_64 &random, size_t least, size_t most) {
    return static_cast<size_t>(std::exp(std::uniform_real_distribution<>(std::log(least), std::log(most))(random)));
}

struct Band {
    const char *name;
    size_t least, most, slots;

    [[nodiscard]] Script Make(size_t steps, uint64_t seed = 1) const {
        return {slots, steps, [&](size_t, size_t, std::mt19937_64 &random) { return LogUniform(random, least, most); },
                seed};
    }
};

inline constexpr Band kBands[] = {
    {"64 B to 4 KiB", 64, 4 * KiB, 1024},     {"4 to 64 KiB", 4 * KiB, 64 * KiB, 1024},
    {"64 KiB to 1 MiB", 64 * KiB, MiB, 1024}, {"1 to 16 MiB", MiB, 16 * MiB, 64},
    {"4 to 256 MiB", 4 * MiB, 256 * MiB, 32}, {"4 KiB to 1 MiB", 4 * KiB, MiB, 1024},
    {"1 to 256 MiB", MiB, 256 * MiB, 32},
};

// Plays a script round and round.
template <class Allocator>
class Player {
 public:
    Player(Allocator &allocator, const Script &script)
        : allocator_(allocator), script_(script), blocks_(script.slots) {}
    Player(const Player &) = delete;
    Player &operator=(const Player &) = delete;
    ~Player() {
        for (const Block &block : blocks_) allocator_.Free(block);
    }

    size_t Play(size_t count) {
        for (size_t left = count; left;) {
            const size_t run = std::min(left, script_.steps.size() - at_);
            Block *const blocks = blocks_.data();
            for (const Script::Step *step = &script_.steps[at_], *end = step + run; step != end; step++) {
                Block &block = blocks[step->slot];
                allocator_.Free(block);
                allocator_.Allocate(block, step->size);
            }
            left -= run;
            at_ = (at_ + run) % script_.steps.size();
        }
        return count;
    }

    void PlayAll() { Play(script_.steps.size()); }

    bench::Entrant Warm(const std::string &name) {
        PlayAll();
        return {name, [this] { return Play(10000); }};
    }

 private:
    Allocator &allocator_;
    const Script &script_;
    std::vector<Block> blocks_;
    size_t at_ = 0;
};

// Runs one row's work if the filter wants it. Work that cannot get its memory is reported, and fails the run.
void Row(const std::string &section, const std::string &work,
         const std::function<void(const std::string &section, const std::string &work)> &run);

void TimeChurn();
void TimeThreads();
void MeasureFootprints();
void TimeCalls();
void TimeStreams();
