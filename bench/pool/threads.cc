// The time of a free and an allocation when threads share the allocator.
#include <atomic>
#include <future>
#include <thread>

#include "bench/pool/churn.h"

namespace {

constexpr size_t kSteps = 200000;

template <class Allocator>
bench::Entrant SideBySide(const std::string &name, Allocator &allocator, const Script &first, const Script &second) {
    auto here = std::make_shared<Player<Allocator>>(allocator, first);
    auto there = std::make_shared<Player<Allocator>>(allocator, second);
    return {name, [=] {
                auto other = std::async(std::launch::async, [&] { there->Play(kSteps); });
                here->Play(kSteps);
                other.get();
                return kSteps;
            }};
}

// Blocks cross in batches, so that the queue costs little beside the allocator.
template <class Allocator>
size_t HandOver(Allocator &allocator, const Script &script) {
    constexpr size_t kBatch = 32, kRing = 8 * kBatch;
    alignas(64) Block ring[kRing];
    alignas(64) std::atomic<size_t> made{0};
    alignas(64) std::atomic<size_t> freed{0};
    std::thread consumer([&] {
        for (size_t at = 0; at < kSteps; freed.store(at, std::memory_order_release)) {
            while (made.load(std::memory_order_acquire) == at) std::this_thread::yield();
            for (const size_t end = at + kBatch; at < end; at++) allocator.Free(ring[at % kRing]);
        }
    });
    for (size_t at = 0; at < kSteps; made.store(at, std::memory_order_release)) {
        while (at - freed.load(std::memory_order_acquire) == kRing) std::this_thread::yield();
        for (const size_t end = at + kBatch; at < end; at++)
            allocator.Allocate(ring[at % kRing], script.steps[at].size);
    }
    consumer.join();
    return kSteps;
}

template <class Allocator>
size_t ShortThreads(Allocator &allocator, const Script &script) {
    constexpr size_t kThreads = 100;
    for (size_t i = 0; i < kThreads; i++)
        std::async(std::launch::async, [&] { Player(allocator, script).PlayAll(); }).get();
    return kThreads;
}

// `enter` makes an entrant of a name and an allocator.
template <class Enter>
void Race(const std::string &work, double target, Enter enter) {
    Row("Threads", work, [&](auto &section, auto &) {
        Pinmem pinmem;
        const std::unique_ptr<Peer> torch = MakeTorch(), thrust = MakeThrust32();
        bench::Contest(section, work, target,
                       {enter("pinmem", pinmem), enter("PyTorch", *torch), enter("Thrust 3.2", *thrust)});
    });
}

}  // namespace

void TimeThreads() {
    for (const Band &band : {kBands[0], kBands[5], kBands[3]}) {
        const Script first = band.Make(kSteps, 1), second = band.Make(kSteps, 2);
        Race(std::string("two side by side, ") + band.name, 4,
             [&](const char *name, auto &allocator) { return SideBySide(name, allocator, first, second); });
        Race(std::string("one allocates and one frees, ") + band.name, 2, [&](const char *name, auto &allocator) {
            return bench::Entrant{name, [&] { return HandOver(allocator, first); }};
        });
    }
    const Script same(1, kSteps, [](size_t, size_t, auto &) { return MiB; });
    Race("one allocates and one frees, all 1 MiB", 2, [&](const char *name, auto &allocator) {
        return bench::Entrant{name, [&] { return HandOver(allocator, same); }};
    });
    const Script brief = Band{"", 64, MiB, 8}.Make(100);
    Race("a short thread of 100 pairs, started and joined", 0, [&](const char *name, auto &allocator) {
        return bench::Entrant{name, [&] { return ShortThreads(allocator, brief); }};
    });
}
