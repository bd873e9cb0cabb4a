// A file that is compiled for per-thread default streams, against a library that is not.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1
#define HIP_API_PER_THREAD_DEFAULT_STREAM 1

#include "tests/gpu/pools.h"

namespace {

constexpr size_t kSize = kFixedBytes / 4;

using PerThreadStreams = DevicePoolTest;

TEST_F(PerThreadStreams, StreamZeroIsTheThreadsOwnAndHoldsUpNoOtherThread) {
    pinmem_pool *pool = FixedPool();
    char *mine = Filled(kSize, 1, pool);
    char *theirs = Malloc(kSize, pool);
    DeviceBuffer device(kSize);
    Gate gate(gpuStreamPerThread);
    ASSERT_GPU(gpuMemcpyAsync(device.data(), mine, kSize, gpuMemcpyHostToDevice, nullptr));
    ASSERT_OK(pinmem_free_async(mine, nullptr));
    OnAnotherThread([&] {
        EXPECT_OK(pinmem_free_async(theirs, nullptr));
        EXPECT_GPU(gpuStreamSynchronize(nullptr));
        EXPECT_TRUE(IsHandedOut(pool, theirs, kSize));
        EXPECT_FALSE(IsHandedOut(pool, mine, kSize));
    });
    gate.Open();
    EXPECT_EQ(device.Count(1, gpuStreamPerThread), kSize);
    EXPECT_TRUE(IsHandedOut(pool, mine, kSize));
}

TEST_F(PerThreadStreams, AFreeOnAnotherThreadFollowsTheRecordingThreadsStream) {
    pinmem_pool *pool = FixedPool();
    char *block = Filled(kSize, 1, pool);
    DeviceBuffer device(kSize);
    Gate gate(gpuStreamPerThread);
    ASSERT_GPU(gpuMemcpyAsync(device.data(), block, kSize, gpuMemcpyHostToDevice, nullptr));
    ASSERT_OK(pinmem_record_stream(block, nullptr));
    OnAnotherThread([&] { EXPECT_OK(pinmem_free_async(block, nullptr)); });
    EXPECT_FALSE(IsHandedOut(pool, block, kSize));
    gate.Open();
    EXPECT_EQ(device.Count(1, gpuStreamPerThread), kSize);
    EXPECT_TRUE(IsHandedOut(pool, block, kSize));
}

TEST_F(PerThreadStreams, AFreeFollowsWorkQueuedAfterTheRecordOnWhicheverThreadItIsMade) {
    for (bool elsewhere : {false, true}) {
        SCOPED_TRACE(elsewhere);
        pinmem_pool *pool = FixedPool();
        char *block = Filled(kSize, 1, pool);
        DeviceBuffer device(kSize);
        ASSERT_OK(pinmem_record_stream(block, nullptr));
        Gate gate(gpuStreamPerThread);
        ASSERT_GPU(gpuMemcpyAsync(device.data(), block, kSize, gpuMemcpyHostToDevice, nullptr));
        auto free = [&] { EXPECT_OK(pinmem_free_now(block)); };
        elsewhere ? OnAnotherThread(free) : free();
        EXPECT_FALSE(IsHandedOut(pool, block, kSize));
        gate.Open();
        EXPECT_EQ(device.Count(1, gpuStreamPerThread), kSize);
    }
}

}  // namespace
