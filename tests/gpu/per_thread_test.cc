// A file that is compiled for per-thread default streams, against a library that is not.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1
#define HIP_API_PER_THREAD_DEFAULT_STREAM 1

#include "tests/gpu/pools.h"

namespace {

constexpr size_t kQuarter = kFixedBytes / 4;

using PerThreadStreams = DevicePoolTest;

TEST_F(PerThreadStreams, StreamZeroIsTheThreadsOwnAndHoldsUpNoOtherThread) {
    pinmem_pool *pool = FixedPool();
    char *mine = Filled(kQuarter, 1, pool);
    char *theirs = Malloc(kQuarter, pool);
    DeviceBuffer device(kQuarter);
    Gate gate(gpuStreamPerThread);
    ASSERT_GPU(gpuMemcpyAsync(device.data(), mine, kQuarter, gpuMemcpyHostToDevice, nullptr));
    ASSERT_OK(pinmem_free_async(mine, nullptr));
    OnAnotherThread([&] {
        EXPECT_OK(pinmem_free_async(theirs, nullptr));
        EXPECT_GPU(gpuStreamSynchronize(nullptr));
        EXPECT_TRUE(IsHandedOut(pool, theirs, kQuarter));
        EXPECT_FALSE(IsHandedOut(pool, mine, kQuarter));
    });
    gate.Open();
    EXPECT_EQ(device.Count(1, gpuStreamPerThread), kQuarter);
    EXPECT_TRUE(IsHandedOut(pool, mine, kQuarter));
}

TEST_F(PerThreadStreams, AFreeOnAnotherThreadFollowsTheRecordingThreadsStream) {
    pinmem_pool *pool = FixedPool();
    char *block = Filled(kQuarter, 1, pool);
    DeviceBuffer device(kQuarter);
    Gate gate(gpuStreamPerThread);
    ASSERT_GPU(gpuMemcpyAsync(device.data(), block, kQuarter, gpuMemcpyHostToDevice, nullptr));
    ASSERT_OK(pinmem_record_stream(block, nullptr));
    OnAnotherThread([&] { EXPECT_OK(pinmem_free_async(block, nullptr)); });
    EXPECT_FALSE(IsHandedOut(pool, block, kQuarter));
    gate.Open();
    EXPECT_EQ(device.Count(1, gpuStreamPerThread), kQuarter);
    EXPECT_TRUE(IsHandedOut(pool, block, kQuarter));
}

TEST_F(PerThreadStreams, AFreeFollowsWorkQueuedAfterTheRecordOnWhicheverThreadItIsMade) {
    for (bool elsewhere : {false, true}) {
        SCOPED_TRACE(elsewhere);
        pinmem_pool *pool = FixedPool();
        char *block = Filled(kQuarter, 1, pool);
        DeviceBuffer device(kQuarter);
        ASSERT_OK(pinmem_record_stream(block, nullptr));
        Gate gate(gpuStreamPerThread);
        ASSERT_GPU(gpuMemcpyAsync(device.data(), block, kQuarter, gpuMemcpyHostToDevice, nullptr));
        auto free = [&] { EXPECT_OK(pinmem_free_now(block)); };
        elsewhere ? OnAnotherThread(free) : free();
        EXPECT_FALSE(IsHandedOut(pool, block, kQuarter));
        gate.Open();
        EXPECT_EQ(device.Count(1, gpuStreamPerThread), kQuarter);
    }
}

}  // namespace
