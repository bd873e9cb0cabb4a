// Which vendor calls pinmem makes, with what flags, and what other threads can do meanwhile.
#include <unistd.h>

#include <deque>
#include <future>
#include <set>
#include <thread>

#include "tests/gpu/pools.h"
#include "tests/sim/sim.h"

namespace {

using sim::Call;

const std::set<Call> kSlowCalls = {Call::kHostAlloc,       Call::kFreeHost,          Call::kHostRegister,
                                   Call::kHostUnregister,  Call::kDeviceSynchronize, Call::kStreamSynchronize,
                                   Call::kEventSynchronize};

uint64_t SlowCalls() {
    uint64_t calls = 0;
    for (Call call : kSlowCalls) calls += sim::Calls(call);
    return calls;
}

using VendorCalls = DevicePoolTest;

// A free that waited here would deadlock with a collective that needs this thread to go on.
TEST_F(VendorCalls, TheNonWaitingFreesAndServedAllocationsNeverWaitOrUnpin) {
    pinmem_pool *pool = NewPool();
    std::vector<char *> blocks;
    for (size_t size = 64; size <= 256 * kMiB; size *= 2) blocks.push_back(Malloc(size, pool));
    Stream stream;
    Gate gate(stream);
    const uint64_t before = SlowCalls();
    for (size_t i = 0; i < blocks.size(); i++) {
        ASSERT_OK(i % 3 ? PINMEM_OK : pinmem_record_stream(blocks[i], stream));
        ASSERT_OK(i % 2 ? pinmem_free_async(blocks[i], stream) : pinmem_free_now(blocks[i]));
    }
    for (size_t size = 64; size <= kMiB; size *= 2) ASSERT_OK(pinmem_free_async(Malloc(size, pool), stream));
    EXPECT_EQ(SlowCalls(), before);
}

TEST_F(VendorCalls, APoolWhoseReserveIsItsLimitNeverPinsOrUnpinsEvenWhenItRefuses) {
    pinmem_pool *pool = FixedPool();
    const uint64_t before = SlowCalls();
    for (size_t size : kBlockSizes) {
        char *block = Malloc(size, pool);
        ASSERT_OK(pinmem_free_async(block, nullptr));
        EXPECT_TRUE(IsHandedOut(pool, block, size));
    }
    EXPECT_EQ(SlowCalls(), before);
}

TEST_F(VendorCalls, AWarmPairWithFreeNowMakesNone) {
    for (size_t size : kBlockSizes) {
        ASSERT_OK(pinmem_free_now(Malloc(size)));
        const uint64_t before = sim::Calls();
        for (int i = 0; i < 100; i++) ASSERT_OK(pinmem_free_now(Malloc(size)));
        EXPECT_EQ(sim::Calls(), before) << size;
    }
}

TEST_F(VendorCalls, EventsAreReused) {
    pinmem_pool *pool = FixedPool();
    Stream stream;
    for (int i = 0; i < 1000; i++) ASSERT_OK(pinmem_free_async(Malloc(kSize, pool), stream));
    EXPECT_LE(sim::Calls(Call::kEventCreate), 100U);
}

TEST_F(VendorCalls, StreamsAndThreadsThatComeAndGoLeaveNoEventsBehind) {
    for (int i = 0; i < 500; i++) {
        OnAnotherThread([] {
            Stream stream;
            EXPECT_OK(pinmem_free_async(Malloc(kSize), stream));
            EXPECT_OK(pinmem_free_async(Malloc(kSize), gpuStreamPerThread));
        });
    }
    EXPECT_LE(sim::InUse().events, 200U);
}

TEST_F(VendorCalls, PollingDoesNotGrowWithTheFreesThatArePending) {
    constexpr size_t kFrees = 20000;
    std::deque<Stream> streams(16);
    std::deque<Gate> gates(streams.begin(), streams.end());
    for (size_t i = 0; i < kFrees; i++) ASSERT_OK(pinmem_free_async(Malloc(64), streams[i % streams.size()]));
    EXPECT_EQ(Stats(nullptr).pending_bytes, kFrees * 64);
    EXPECT_LE(sim::Calls(Call::kEventQuery), 2 * kFrees);
}

TEST_F(VendorCalls, APoolsFlagsReachTheRuntimeInItsOwnTerms) {
    auto flags_of = [&](unsigned flags) {
        char *block = Malloc(kSize, NewPool(flags));
        EXPECT_OK(pinmem_free_now(block));
        return sim::FlagsAt(block);
    };
#ifdef PINMEM_BACKEND_CUDA
    constexpr unsigned kPlain = cudaHostAllocPortable | cudaHostAllocMapped;
    constexpr unsigned kRegistered = cudaHostRegisterPortable | cudaHostRegisterMapped;
    constexpr unsigned kNonCoherent = kPlain;
    constexpr unsigned kRegisteredNonCoherent = kRegistered;
#else
    constexpr unsigned kPlain = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
    constexpr unsigned kRegistered = hipHostRegisterPortable | hipHostRegisterMapped;
    constexpr unsigned kNonCoherent = hipHostMallocPortable | hipHostMallocNonCoherent;
    constexpr unsigned kRegisteredNonCoherent = kRegistered | hipExtHostRegisterCoarseGrained;
#endif
    EXPECT_EQ(flags_of(0), kPlain);
    EXPECT_EQ(flags_of(PINMEM_NO_HUGE_PAGES), kPlain);
    EXPECT_EQ(flags_of(PINMEM_WRITE_COMBINED), kPlain | gpuHostAllocWriteCombined);
    EXPECT_EQ(flags_of(PINMEM_NONCOHERENT), kNonCoherent);
    EXPECT_EQ(sim::InUse().registrations, 0U);
    EXPECT_EQ(flags_of(PINMEM_MAP_AND_REGISTER), kRegistered);
    EXPECT_EQ(flags_of(PINMEM_MAP_AND_REGISTER | PINMEM_NONCOHERENT), kRegisteredNonCoherent);
    EXPECT_EQ(sim::InUse().registrations, 2U);
}

#ifdef PINMEM_BACKEND_CUDA
class Route : public DevicePoolTest {
 protected:
    void SetUp() override {
        DevicePoolTest::SetUp();
        for (int device = 0; device < sim::kDevices; device++)
            sim::SetRegistered(device, sim::Registered::kSameAddress);
    }

    // Whether a new pool registers the chunk for its first block.
    bool Registers(size_t size, unsigned flags = 0) {
        const size_t before = sim::InUse().registrations;
        EXPECT_OK(pinmem_free_now(Malloc(size, NewPool(flags))));
        return sim::InUse().registrations > before;
    }
};

TEST_F(Route, OnlyChunksThatGetHugePagesAreRegisteredByDefault) {
    EXPECT_TRUE(Registers(4 * kMiB));
    EXPECT_FALSE(Registers(kSize));
    EXPECT_FALSE(Registers(4 * kMiB, PINMEM_NO_HUGE_PAGES));
    EXPECT_FALSE(Registers(4 * kMiB, PINMEM_WRITE_COMBINED));
}

TEST_F(Route, OneDeviceThatCannotUseTheHostsAddressRulesRegisteringOut) {
    for (sim::Registered support : {sim::Registered::kOtherAddress, sim::Registered::kUnsupported}) {
        sim::SetRegistered(1, support);
        EXPECT_FALSE(Registers(4 * kMiB));
    }
}

TEST_F(Route, AFailureToAskLeavesNoErrorAndTheRuntimeAllocates) {
    ASSERT_TRUE(Registers(4 * kMiB));
    sim::OnCall([](Call call) { return call == Call::kRuntimeQuery ? 999 : 0; });
    EXPECT_FALSE(Registers(4 * kMiB));
    sim::OnCall(nullptr);
    EXPECT_GPU(gpuGetLastError());
}

TEST_F(Route, OnePoolReturnsEachChunkByTheWayThatItCame) {
    char *blocks[] = {Malloc(kSize), Malloc(4 * kMiB)};
    EXPECT_EQ(sim::InUse().allocations, 1U);
    EXPECT_EQ(sim::InUse().registrations, 1U);
    for (char *block : blocks) EXPECT_OK(pinmem_free_now(block));
    EXPECT_OK(pinmem_pool_trim(nullptr, 0));
    EXPECT_EQ(sim::InUse().pinned_bytes, 0U);
}
#endif

TEST_F(VendorCalls, WhileTheRuntimeUnloadsEveryFreeSucceedsQuietly) {
    pinmem_pool *pool = NewPool(PINMEM_MAP_AND_REGISTER);
    char *blocks[] = {Malloc(100), Malloc(kSize), Malloc(kSize), Malloc(kSize, pool)};
    gpuStream_t stream = nullptr;
    ASSERT_GPU(gpuStreamCreateWithFlags(&stream, gpuStreamNonBlocking));
    ASSERT_OK(pinmem_record_stream(blocks[2], stream));
    sim::Hold(stream);
    ASSERT_OK(pinmem_free_async(Malloc(kSize), stream));
    const std::string message = pinmem_last_error();
    sim::SetCondition(sim::Condition::kUnloading);
    EXPECT_OK(pinmem_free(blocks[0]));
    EXPECT_OK(pinmem_free_async(blocks[1], stream));
    EXPECT_OK(pinmem_free_now(blocks[2]));
    EXPECT_OK(pinmem_record_stream(blocks[3], gpuStreamPerThread));
    EXPECT_OK(pinmem_free(blocks[3]));
    EXPECT_OK(pinmem_shutdown());
    EXPECT_EQ(pinmem_last_error(), message);
    void *ptr = nullptr;
    EXPECT_FAILS(pinmem_malloc(&ptr, kSize), PINMEM_ERR_BACKEND, "unloading");
    EXPECT_EQ(Stats(pool).pinned_bytes, 0U);
    sim::SetCondition(sim::Condition::kNormal);
    ASSERT_GPU(gpuDeviceReset());  // the runtime takes its memory with it
}

// Is refused, grows, frees, pins, trims and forks, and so takes every lock that pinmem has.
void UseEverything(pinmem_pool *pool, size_t growth) {
    Pool fixed(kSize, kSize);
    char *all = Malloc(kSize, fixed);
    void *refused = nullptr;
    EXPECT_FAILS(pinmem_pool_malloc(fixed, &refused, 1), PINMEM_ERR_LIMIT, "");
    EXPECT_FAILS(pinmem_pool_malloc_wait(fixed, &refused, 1, 1), PINMEM_ERR_TIMEOUT, "");
    EXPECT_OK(pinmem_free_now(all));
    Pages own(kSize);
    char *block = Malloc(growth, pool);
    EXPECT_OK(pinmem_record_stream(block, nullptr));
    EXPECT_OK(pinmem_free_async(block, nullptr));
    EXPECT_OK(pinmem_free(Malloc(100, pool)));
    EXPECT_OK(pinmem_pin(own, kSize));
    EXPECT_OK(pinmem_unpin(own, kSize));
    EXPECT_OK(pinmem_pool_trim(pool, SIZE_MAX));
    EXPECT_GT(Stats(pool).peak_pinned_bytes, 0U);
    InForkedChild([] { _exit(0); });
}

TEST_F(VendorCalls, OtherThreadsGoOnWhileOneIsInsideACallThatCanBlock) {
    pinmem_pool *shared = NewPool();
    const std::thread::id stalled = std::this_thread::get_id();
    std::set<std::pair<const char *, Call>> seen;
    std::vector<std::future<void>> others;
    const char *step = nullptr;
    sim::OnCall([&](Call call) {
        if (std::this_thread::get_id() != stalled || !kSlowCalls.count(call) || HasFailure()) return 0;
        if (!seen.emplace(step, call).second) return 0;
        others.push_back(std::async(std::launch::async, UseEverything, shared, (others.size() + 1) * 4 * kMiB));
        // The system clock, because ThreadSanitizer in clang 14 cannot follow a wait on the steady one.
        EXPECT_EQ(others.back().wait_until(std::chrono::system_clock::now() + std::chrono::seconds(10)),
                  std::future_status::ready)
            << step << " holds a lock across call " << static_cast<int>(call);
        return 0;
    });
    Pages own(kSize);
    step = "growth";
    char *block = Malloc(kMiB, shared);
    step = "the waiting free";
    EXPECT_OK(pinmem_free(block));
    step = "growth past idle chunks";
    EXPECT_OK(pinmem_free_now(Malloc(512 * kMiB, shared)));
    step = "trim";
    EXPECT_OK(pinmem_pool_trim(shared, 0));
    step = "pin";
    EXPECT_OK(pinmem_pin(own, kSize));
    step = "unpin";
    EXPECT_OK(pinmem_unpin(own, kSize));
    step = "a reserve";
    pinmem_pool *reserved = NewPool(PINMEM_MAP_AND_REGISTER, 0, kSize);
    step = "destroy";
    EXPECT_OK(pinmem_free_async(Malloc(kSize, reserved), nullptr));
    EXPECT_OK(Destroy(reserved));
    step = "shutdown";
    EXPECT_OK(pinmem_shutdown());
    others.clear();
    sim::OnCall(nullptr);
    EXPECT_GE(seen.size(), 10U);
}

}  // namespace
