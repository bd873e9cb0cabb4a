// When a freed block comes back: only once the CPU may safely write to it, and no later than it must.
#include <cstring>
#include <deque>
#include <random>
#include <thread>

#include "tests/gpu/pools.h"

namespace {

constexpr unsigned kLongWaitMs = 20000;

// A block of ones that a stream of the current device has yet to copy.
struct PendingCopy {
    PendingCopy(const char *block, size_t bytes) : size(bytes), device(bytes), gate(stream) {
        EXPECT_GPU(device.Upload(block, stream));
    }

    // Lets the copy run, and says whether it read the ones.
    bool Finish() {
        gate.Open();
        return device.Count(1, stream) == size;
    }

    size_t size;
    Stream stream;
    DeviceBuffer device;
    Gate gate;
};

class Freeing : public DevicePoolTest, public testing::WithParamInterface<size_t> {
 protected:
    void SetUp() override {
        DevicePoolTest::SetUp();
        pool_ = FixedPool();
        block_ = Filled(size_, 1, pool_);
    }

    void TearDown() override {
        if (IsSkipped()) (void)pinmem_free_now(block_);
        DevicePoolTest::TearDown();
    }

    bool IsBack() { return IsHandedOut(pool_, block_, size_); }

    const size_t size_ = GetParam();
    pinmem_pool *pool_ = nullptr;
    char *block_ = nullptr;
};

INSTANTIATE_TEST_SUITE_P(Bytes, Freeing, testing::ValuesIn(kBlockSizes), testing::PrintToStringParamName());

// The control for the tests below: the misuse that they would have to notice does show.
TEST_P(Freeing, FreeNowUnderAPendingCopyCorruptsIt) {
    PendingCopy copy(block_, size_);
    ASSERT_OK(pinmem_free_now(block_));
    EXPECT_TRUE(IsBack());
    EXPECT_FALSE(copy.Finish());
}

TEST_P(Freeing, FreeWaitsForAStreamThatItWasNotToldOf) {
    PendingCopy copy(block_, size_);
    EXPECT_TRUE(WaitsFor(copy.gate, [&] { EXPECT_OK(pinmem_free(block_)); }));
    EXPECT_TRUE(IsBack());
    EXPECT_TRUE(copy.Finish());
}

TEST_P(Freeing, FreeWaitsForADeviceThatIsNotCurrent) {
    SKIP_WITH_ONE_DEVICE();
    ASSERT_GPU(gpuSetDevice(1));
    PendingCopy copy(block_, size_);
    EXPECT_TRUE(WaitsFor(copy.gate, [&] {
        EXPECT_GPU(gpuSetDevice(0));
        EXPECT_OK(pinmem_free(block_));
    }));
    EXPECT_TRUE(IsBack());
    EXPECT_TRUE(copy.Finish());
}

TEST_P(Freeing, FreeAsyncHoldsTheBlockUntilTheStreamGetsThatFarAndNoLonger) {
    PendingCopy copy(block_, size_);
    const size_t bytes = Stats(pool_).live_bytes;
    ASSERT_OK(pinmem_free_async(block_, copy.stream));
    EXPECT_FALSE(IsBack());
    EXPECT_EQ(Stats(pool_).pending_bytes, bytes);
    EXPECT_EQ(Stats(pool_).live_blocks, 0U);
    EXPECT_TRUE(copy.Finish());
    Gate later(copy.stream);
    EXPECT_TRUE(IsBack());
    EXPECT_EQ(Stats(pool_).pending_bytes, 0U);
}

TEST_P(Freeing, APendingBlockIsNoLongerTheCallers) {
    PendingCopy copy(block_, size_);
    ASSERT_OK(pinmem_free_async(block_, copy.stream));
    pinmem_block_info info;
    EXPECT_FAILS(pinmem_query(block_, &info), PINMEM_ERR_NOT_FOUND, "");
    EXPECT_FAILS(pinmem_free_now(block_), PINMEM_ERR_INVALID_PTR, "");
    EXPECT_FAILS(pinmem_free_async(block_, copy.stream), PINMEM_ERR_INVALID_PTR, "");
    EXPECT_FAILS(pinmem_record_stream(block_, copy.stream), PINMEM_ERR_INVALID_PTR, "");
    EXPECT_FALSE(IsBack());
    EXPECT_TRUE(copy.Finish());
}

TEST_P(Freeing, APendingFreeOutlivesItsThread) {
    PendingCopy copy(block_, size_);
    OnAnotherThread([&] { EXPECT_OK(pinmem_free_async(block_, copy.stream)); });
    EXPECT_FALSE(IsBack());
    EXPECT_TRUE(copy.Finish());
    EXPECT_TRUE(IsBack());
}

TEST_P(Freeing, APendingFreeOutlivesItsStream) {
    {
        PendingCopy copy(block_, size_);
        ASSERT_OK(pinmem_free_async(block_, copy.stream));
        EXPECT_TRUE(copy.Finish());
    }
    EXPECT_TRUE(IsBack());
    EXPECT_GPU(gpuGetLastError());
}

TEST_P(Freeing, FreeNowFollowsWorkQueuedAfterTheStreamWasRecorded) {
    Stream stream;
    DeviceBuffer device(size_);
    ASSERT_OK(pinmem_record_stream(block_ + size_ - 1, stream));
    Gate gate(stream);
    ASSERT_GPU(device.Upload(block_, stream));
    ASSERT_OK(pinmem_free_now(block_));
    EXPECT_FALSE(IsBack());
    gate.Open();
    EXPECT_EQ(device.Count(1, stream), size_);
    EXPECT_TRUE(IsBack());
}

TEST_P(Freeing, TheBlockWaitsForTheLastOfManyRecordedStreams) {
    std::deque<Stream> idle(6);
    PendingCopy first(block_, size_);
    PendingCopy last(block_, size_);
    for (size_t i = 0; i < 3 * idle.size(); i++) {
        ASSERT_OK(pinmem_record_stream(block_ + i, i == 2 ? last.stream : idle[i % idle.size()]));
    }
    ASSERT_OK(pinmem_free_async(block_, first.stream));
    EXPECT_TRUE(first.Finish());
    EXPECT_FALSE(IsBack());
    EXPECT_TRUE(last.Finish());
    EXPECT_TRUE(IsBack());
}

TEST_P(Freeing, FreeAsyncFollowsItsOwnStreamAsWellAsTheRecordedOnes) {
    Stream idle;
    PendingCopy copy(block_, size_);
    ASSERT_OK(pinmem_record_stream(block_, idle));
    ASSERT_OK(pinmem_free_async(block_, copy.stream));
    EXPECT_FALSE(IsBack());
    EXPECT_TRUE(copy.Finish());
    EXPECT_TRUE(IsBack());
}

TEST_P(Freeing, ARecordedStreamBelongsToTheDeviceThatWasCurrent) {
    SKIP_WITH_ONE_DEVICE();
    ASSERT_GPU(gpuSetDevice(1));
    PendingCopy named(block_, size_);
    Gate legacy(nullptr);
    ASSERT_OK(pinmem_record_stream(block_, named.stream));
    ASSERT_OK(pinmem_record_stream(block_, nullptr));
    ASSERT_GPU(gpuSetDevice(0));
    ASSERT_OK(pinmem_free_async(block_, nullptr));
    EXPECT_FALSE(IsBack());
    ASSERT_GPU(gpuSetDevice(1));
    EXPECT_TRUE(named.Finish());
    EXPECT_FALSE(IsBack());
    legacy.Open();
    ASSERT_GPU(gpuDeviceSynchronize());
    OnAnotherThread([&] { EXPECT_TRUE(IsBack()); });
}

TEST_P(Freeing, TheNextOwnerOfAnAddressInheritsNoRecordedStream) {
    Stream stream;
    ASSERT_OK(pinmem_record_stream(block_, stream));
    ASSERT_OK(pinmem_free(block_));
    Gate gate(stream);
    EXPECT_TRUE(IsBack());  // which frees it again
    EXPECT_TRUE(IsBack());
}

TEST_P(Freeing, TrimLeavesAPendingBlockPinnedAndDoesNotWaitForIt) {
    PendingCopy copy(block_, size_);
    ASSERT_OK(pinmem_free_async(block_, copy.stream));
    ASSERT_OK(pinmem_pool_trim(pool_, 0));
    EXPECT_TRUE(IsPinned(block_));
    EXPECT_TRUE(copy.Finish());
    ASSERT_OK(pinmem_pool_trim(pool_, 0));
    EXPECT_EQ(Stats(pool_).pinned_bytes, 0U);
}

TEST_P(Freeing, DestroyWaitsForAPendingFreeOnAnyDevice) {
    ASSERT_GPU(gpuSetDevice(DeviceCount() - 1));
    PendingCopy copy(block_, size_);
    ASSERT_OK(pinmem_free_async(block_, copy.stream));
    EXPECT_TRUE(WaitsFor(copy.gate, [&] { EXPECT_OK(Destroy(pool_)); }));
    EXPECT_TRUE(copy.Finish());
    EXPECT_FALSE(IsPinned(block_));
}

TEST_P(Freeing, ShutdownWaitsForAPendingFreeOnAnyDevice) {
    ASSERT_GPU(gpuSetDevice(DeviceCount() - 1));
    PendingCopy copy(block_, size_);
    ASSERT_OK(pinmem_free_async(block_, copy.stream));
    EXPECT_TRUE(WaitsFor(copy.gate, [&] { EXPECT_OK(pinmem_shutdown()); }));
    EXPECT_TRUE(copy.Finish());
    EXPECT_FALSE(IsPinned(block_));
}

using Streams = DevicePoolTest;

TEST_F(Streams, ASlowStreamHoldsUpOnlyItsOwnBlocks) {
    constexpr size_t kSize = kFixedBytes / 4;
    pinmem_pool *pool = FixedPool();
    char *early = Malloc(kSize, pool);
    char *late = Malloc(kSize, pool);
    Stream slow;
    Stream fast;
    Gate gate(slow);
    ASSERT_OK(pinmem_free_async(early, slow));
    ASSERT_OK(pinmem_free_async(late, fast));
    ASSERT_GPU(gpuStreamSynchronize(fast));
    EXPECT_TRUE(IsHandedOut(pool, late, kSize));
    EXPECT_FALSE(IsHandedOut(pool, early, kSize));
}

TEST_F(Streams, EachDevicesDefaultStreamHoldsUpOnlyItsOwnBlocks) {
    SKIP_WITH_ONE_DEVICE();
    constexpr size_t kSize = kFixedBytes / 4;
    pinmem_pool *pool = FixedPool();
    char *early = Malloc(kSize, pool);
    char *late = Malloc(kSize, pool);
    ASSERT_GPU(gpuSetDevice(1));
    ASSERT_GPU(gpuDeviceSynchronize());
    Gate gate(nullptr);
    ASSERT_OK(pinmem_free_async(early, nullptr));
    ASSERT_GPU(gpuSetDevice(0));
    ASSERT_OK(pinmem_free_async(late, nullptr));
    ASSERT_GPU(gpuDeviceSynchronize());
    EXPECT_TRUE(IsHandedOut(pool, late, kSize));
    EXPECT_FALSE(IsHandedOut(pool, early, kSize));
}

TEST_F(Streams, FinishedFreesAreReusedBeforeThePoolGrows) {
    pinmem_pool *pool = NewPool();
    Stream stream;
    for (size_t size : {size_t{3000}, kMiB, 8 * kMiB}) {
        auto cycle = [&] {
            EXPECT_OK(pinmem_free_async(Malloc(size, pool), stream));
            EXPECT_GPU(gpuStreamSynchronize(stream));
        };
        cycle();
        const uint64_t pins = Stats(pool).pin_calls;
        for (int i = 0; i < 2000; i++) cycle();
        EXPECT_EQ(Stats(pool).pin_calls, pins) << size;
    }
}

TEST_F(Streams, RecordingNeedsALiveBlockOrAPin) {
    Pages own(kFixedBytes);
    EXPECT_FAILS(pinmem_record_stream(own, nullptr), PINMEM_ERR_INVALID_PTR, "");
    ASSERT_OK(pinmem_pin(own, kFixedBytes));
    EXPECT_OK(pinmem_record_stream(own + 100, nullptr));
    EXPECT_OK(pinmem_unpin(own, kFixedBytes));
    EXPECT_OK(pinmem_free_async(nullptr, nullptr));
}

TEST_F(Streams, AStreamOfAnotherDeviceIsRefusedAndTheBlockKept) {
    SKIP_WITH_ONE_DEVICE();
    char *block = Malloc(kKiB);
    Stream stream;
    ASSERT_GPU(gpuSetDevice(1));
    EXPECT_FAILS(pinmem_free_async(block, stream), PINMEM_ERR_ARGUMENT, "device");
    EXPECT_GPU(gpuGetLastError());
    ASSERT_GPU(gpuSetDevice(0));
    EXPECT_OK(pinmem_free_async(block, stream));
}

TEST_F(Streams, MallocWaitReturnsWhenAPendingFreeMakesRoom) {
    pinmem_pool *pool = FixedPool();
    char *block = Filled(kFixedBytes, 1, pool);
    PendingCopy copy(block, kFixedBytes);
    ASSERT_OK(pinmem_free_async(block, copy.stream));
    void *next = block;
    EXPECT_FAILS(pinmem_pool_malloc_wait(pool, &next, kKiB, 0), PINMEM_ERR_TIMEOUT, "");
    EXPECT_FAILS(pinmem_pool_malloc_wait(pool, &next, kKiB, 10), PINMEM_ERR_TIMEOUT, "");
    EXPECT_EQ(next, nullptr);
    EXPECT_FAILS(pinmem_pool_malloc_wait(pool, &next, kFixedBytes + 1, UINT32_MAX), PINMEM_ERR_LIMIT, "");
    EXPECT_TRUE(WaitsFor(copy.gate, [&] {
        ASSERT_OK(pinmem_pool_malloc_wait(pool, &next, kFixedBytes, kLongWaitMs));
        std::memset(next, kScribble, kFixedBytes);
    }));
    EXPECT_TRUE(copy.Finish());
    EXPECT_OK(pinmem_free_now(next));
}

TEST_F(Streams, MallocWaitSeesAFreeThatIsMadeWhileItWaits) {
    pinmem_pool *pool = FixedPool();
    char *block = Malloc(kFixedBytes, pool);
    Stream stream;
    void *next = nullptr;
    std::thread waiter([&] { EXPECT_OK(pinmem_pool_malloc_wait(pool, &next, kFixedBytes, kLongWaitMs)); });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_OK(pinmem_free_async(block, stream));
    waiter.join();
    EXPECT_EQ(next, block);
    EXPECT_OK(pinmem_free_now(next));
}

// Sends numbered blocks of random sizes to the current device, freeing each at once, and checks what arrived.
void SendAndCheck(pinmem_pool *pool, unsigned seed) {
    constexpr size_t kSlot = 48 * kKiB;
    constexpr size_t kSlots = 16;
    std::mt19937 random(seed);
    Stream streams[2];
    DeviceBuffer device(kSlots * kSlot);
    std::vector<char> sent(kSlots * kSlot);
    std::vector<char> arrived(sent.size());
    ASSERT_GPU(device.Upload(sent.data(), streams[0]));
    ASSERT_GPU(gpuStreamSynchronize(streams[0]));
    for (int round = 0; round < 25; round++) {
        for (size_t offset = 0; offset < sent.size(); offset += kSlot) {
            const size_t size = 1 + random() % (random() % 2 ? kSlot : 2 * kKiB);
            const Stream &stream = streams[random() % 2];
            void *block = nullptr;
            ASSERT_OK(pinmem_pool_malloc_wait(pool, &block, size, kLongWaitMs));
            std::memcpy(&sent[offset], std::memset(block, static_cast<int>(random()), size), size);
            char *to = static_cast<char *>(device.data()) + offset;
            ASSERT_GPU(gpuMemcpyAsync(to, block, size, gpuMemcpyHostToDevice, stream));
            const auto route = random() % 3;
            ASSERT_OK(route == 0 ? PINMEM_OK : pinmem_record_stream(block, stream));
            ASSERT_OK(route == 1 ? pinmem_free_now(block) : pinmem_free_async(block, route ? streams[0] : stream));
        }
        for (const Stream &stream : streams) ASSERT_GPU(gpuStreamSynchronize(stream));
        ASSERT_GPU(gpuMemcpy(arrived.data(), device.data(), arrived.size(), gpuMemcpyDeviceToHost));
        ASSERT_TRUE(arrived == sent) << "seed " << seed << ", round " << round;
    }
}

TEST_F(Streams, ThreadsThatShareATightPoolNeverCorruptEachOthersCopies) {
    for (pinmem_pool *pool : {FixedPool(), NewPool(0, kFixedBytes), NewPool()}) {
        std::thread threads[4];
        for (int i = 0; i < 4; i++) {
            threads[i] = std::thread([=] {
                ASSERT_GPU(gpuSetDevice(i % DeviceCount()));
                SendAndCheck(pool, static_cast<unsigned>(i));
            });
        }
        for (std::thread &thread : threads) thread.join();
        EXPECT_EQ(Stats(pool).live_blocks, 0U);
    }
}

}  // namespace
