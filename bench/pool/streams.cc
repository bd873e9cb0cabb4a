// Stream-ordered frees, on a simulated runtime.
#include "bench/pool/churn.h"

#ifdef PINMEM_BENCH_SIMULATED
#include "examples/gpu.h"
#include "tests/sim/sim.h"

namespace {

constexpr size_t kSteps = 1 << 16;

// Streams [0, 64) may be held. The rest run freely.
constexpr size_t kHeld = 64;
gpuStream_t streams[2 * kHeld];

// PyTorch's CUDAEvent asks for the current device before it records, as pinmem does.
const Events kEvents = {
    [] {
        gpuEvent_t event;
        (void)gpuEventCreateWithFlags(&event, gpuEventDisableTiming);
        return static_cast<void *>(event);
    },
    [](void *event, size_t stream) {
        int device;
        (void)gpuGetDevice(&device);
        (void)gpuEventRecord(static_cast<gpuEvent_t>(event), streams[stream]);
    },
    [](void *event) { return gpuEventQuery(static_cast<gpuEvent_t>(event)) == gpuSuccess; },
    [](void *event) { (void)gpuEventDestroy(static_cast<gpuEvent_t>(event)); },
};

struct Turns {
    size_t first, count, turn = 0;
    size_t Next() { return first + (turn = turn + 1 == count ? 0 : turn + 1); }
};

struct PinmemOnStreams {
    static void Allocate(Block &block, size_t size) { Pinmem::Allocate(block, size); }
    void Free(const Block &block) { Check(pinmem_free_async(block.data, streams[turns.Next()])); }
    Pinmem pool;
    Turns turns;
};

struct TorchOnStreams {
    void Allocate(Block &block, size_t size) const { torch->Allocate(block, size); }
    void Free(const Block &block) {
        if (block.data) torch->RecordStream(block, turns.Next());
        torch->Free(block);
    }
    Turns turns;
    std::unique_ptr<Torch> torch = MakeTorch(kEvents);
};

// Only pinmem gets the backlog. PyTorch has one queue, so behind a held stream it would never reuse a block.
void Race(const std::string &work, Band band, size_t stream_count, size_t backlog) {
    Row("Stream-ordered frees, simulated " + std::string(pinmem_backend_name()), work, [&](auto &section, auto &) {
        const Script script = band.Make(kSteps);
        PinmemOnStreams pinmem{{}, {kHeld, stream_count}};
        TorchOnStreams torch{{kHeld, stream_count}};
        std::vector<void *> waiting(backlog);
        for (void *&data : waiting) Check(pinmem_malloc(&data, 256));
        Player ours(pinmem, script);
        Player theirs(torch, script);
        const std::vector entrants = {ours.Warm("pinmem"), theirs.Warm("PyTorch")};
        for (size_t i = 0; i < kHeld && backlog; i++) sim::Hold(streams[i]);
        for (size_t i = 0; i < backlog; i++) Check(pinmem_free_async(waiting[i], streams[i % kHeld]));
        bench::Contest(section, work, 2, entrants);
        sim::ReleaseAll();
    });
}

}  // namespace

void TimeStreams() {
    for (gpuStream_t &stream : streams) (void)gpuStreamCreateWithFlags(&stream, gpuStreamNonBlocking);
    Race("one stream, 64 B to 4 KiB", kBands[0], 1, 0);
    Race("one stream, 4 KiB to 1 MiB", kBands[5], 1, 0);
    Race("one stream, 1 to 16 MiB", kBands[3], 1, 0);
    Race("one stream, two buffers of 4 MiB", {"", 4 * MiB, 4 * MiB, 2}, 1, 0);
    Race("64 streams, 64 B to 4 KiB", kBands[0], kHeld, 0);
    Race("64 streams, and 100000 frees pending on 64 more", kBands[0], kHeld, 100000);
    Race("one stream, 1 to 16 MiB, and 100000 frees pending", kBands[3], 1, 100000);
}
#else
void TimeStreams() {}
#endif
