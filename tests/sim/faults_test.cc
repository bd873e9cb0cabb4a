// One program's worth of calls, with each vendor call and each of pinmem's own allocations failing in turn.
#include "tests/support/faults.h"

#include <cstring>
#include <memory>
#include <optional>

#include "tests/gpu/pools.h"
#include "tests/sim/sim.h"

namespace {

using sim::Call;

// Fails one vendor call or one allocation among those that pinmem makes inside Attempt.
class Injector {
 public:
    Injector(long n, int code) : remaining_(n), code_(code) {
        sim::OnCall([this](Call call) { return inside_ && code_ && CanFail(call) && remaining_-- == 0 ? code_ : 0; });
    }
    Injector(const Injector &) = delete;
    Injector &operator=(const Injector &) = delete;
    ~Injector() { sim::OnCall(nullptr); }

    [[nodiscard]] bool fired() const { return remaining_ < 0; }

    pinmem_status Attempt(const std::function<pinmem_status()> &call) {
        std::optional<FailNthAllocation> allocation;
        if (!code_ && !fired()) allocation.emplace(remaining_);
        inside_ = true;
        const pinmem_status status = call();
        inside_ = false;
        if (allocation) remaining_ = allocation->remaining();
        return status;
    }

 private:
    // Nothing could give a thread back its state if the calls that do so failed, and they only set a variable.
    static bool CanFail(Call call) {
        if (call == Call::kExchangeCaptureMode) return !sim::IsRelaxed();
        if (call == Call::kStreamDevice) return false;  // it has no error to give
        return call != Call::kContextPop && !(call == Call::kSetDevice && sim::CurrentDevice() != 0);
    }

    long remaining_;
    int code_;
    bool inside_ = false;
};

// The parameter is the code with which a vendor call fails, or 0 to fail an allocation.
class Faults : public DevicePoolTest, public testing::WithParamInterface<int> {
 protected:
    // The call succeeds, or else fails with a message, changes nothing, and succeeds when it is made again.
    void Step(const char *name, const std::function<pinmem_status()> &call) {
        SCOPED_TRACE(name);
        const size_t live = LiveBlocks();
        const bool spent = injector_->fired();
        if (injector_->Attempt(call) != PINMEM_OK) {
            EXPECT_TRUE(!spent && injector_->fired()) << pinmem_last_error();
            EXPECT_STRNE(pinmem_last_error(), "");
            EXPECT_EQ(LiveBlocks(), live);
            EXPECT_GPU(gpuGetLastError());
            EXPECT_OK(call());
            refusals_++;
        }
        EXPECT_GPU(gpuGetLastError());
        EXPECT_FALSE(sim::IsRelaxed());
    }

    size_t LiveBlocks() { return Stats(nullptr).live_blocks + (pool_ ? Stats(pool_).live_blocks : 0); }

    void RunProgram(unsigned flags);

    std::unique_ptr<Injector> injector_;
    pinmem_pool *pool_ = nullptr;
    int refusals_ = 0;
};

#define STEP(call) Step(#call, [&] { return call; })

void Faults::RunProgram(unsigned flags) {
    ASSERT_GPU(gpuSetDevice(1));
    Stream far;
    ASSERT_GPU(gpuSetDevice(0));
    Stream near;
    DeviceBuffer device(kSize);
    Pages own(kSize);
    pinmem_pool_options options{};
    options.flags = flags;
    options.limit_bytes = options.reserve_bytes = kFixedBytes;
    void *blocks[4] = {};
    void *device_ptr = nullptr;
    uint64_t nodes = 0;

    STEP(pinmem_pool_create(&options, &pool_));
    STEP(pinmem_pool_malloc(pool_, &blocks[0], kSize));
    STEP(pinmem_pool_malloc(pool_, &blocks[1], 100));
    STEP(pinmem_malloc(&blocks[2], 3 * kMiB));
    STEP(pinmem_device_pointer(blocks[2], &device_ptr));
    STEP(pinmem_device_numa_nodes(1, &nodes));
    STEP(pinmem_pin(own, kSize));
    STEP(pinmem_pin(blocks[2], 100));
    ASSERT_FALSE(HasFailure());

    // Whatever fails, the block stays away from others until both devices are done with it.
    Gate near_gate(near);
    Gate far_gate(far);
    ASSERT_GPU(device.Upload(std::memset(blocks[0], 1, kSize), far));
    ASSERT_GPU(gpuSetDevice(1));
    ASSERT_OK(pinmem_record_stream(blocks[0], far));
    ASSERT_GPU(gpuSetDevice(0));
    STEP(pinmem_record_stream(blocks[0], gpuStreamPerThread));
    STEP(pinmem_record_stream(blocks[1], near));
    STEP(pinmem_free_async(blocks[0], near));
    STEP(pinmem_free_now(blocks[1]));
    near_gate.Open();
    STEP(pinmem_pool_trim(pool_, kFixedBytes));
    EXPECT_FALSE(IsHandedOut(pool_, static_cast<char *>(blocks[0]), kSize));
    far_gate.Open();
    EXPECT_EQ(device.Count(1, far), kSize);

    STEP(pinmem_pool_malloc_wait(pool_, &blocks[3], kFixedBytes, 5000));
    STEP(pinmem_free_async(blocks[3], near));
    STEP(pinmem_unpin(blocks[2], 100));
    STEP(pinmem_unpin(own, kSize));
    STEP(pinmem_free(blocks[2]));
    STEP(pinmem_pool_trim(nullptr, 0));
    STEP(pinmem_shutdown());
    STEP(pinmem_pool_malloc(pool_, &blocks[0], kFixedBytes));
    STEP(pinmem_free_async(blocks[0], near));
    Step("pinmem_pool_destroy", [&] { return pinmem_pool_destroy(pool_); });
    pool_ = nullptr;
    EXPECT_EQ(sim::CurrentDevice(), 0);
}

TEST_P(Faults, EachFailureInTurnLeavesThePoolWholeAndItsBlocksSafe) {
    for (unsigned flags : {0U, unsigned{PINMEM_MAP_AND_REGISTER}}) {
        bool fired = true;
        for (long n = 0; fired && !HasFailure(); n++) {
            SCOPED_TRACE(testing::Message() << "flags " << flags << ", failure " << n);
            injector_ = std::make_unique<Injector>(n, GetParam());
            RunProgram(flags);
            fired = injector_->fired();
            injector_.reset();
            EXPECT_OK(pinmem_shutdown());
            EXPECT_EQ(Stats(nullptr).pinned_bytes, 0U);
            EXPECT_EQ(sim::InUse().pinned_bytes, 0U);
            EXPECT_LE(sim::InUse().events, GetParam() ? 1U : 0U);  // one whose destruction failed
            sim::Restart();
        }
    }
    EXPECT_GE(refusals_, 10);
}

INSTANTIATE_TEST_SUITE_P(Code, Faults, testing::Values(0, int{gpuErrorOutOfMemory}, 999),
                         testing::PrintToStringParamName());

}  // namespace
