// What the runtime makes of a pool's blocks and of the caller's pins, and what pinmem leaves of the thread's state.
#include <pinmem/direct.h>

#include <cstring>
#include <map>
#include <random>

#include "tests/gpu/fill.h"
#include "tests/gpu/pools.h"

namespace {

// Whether every device can write these bytes in place, through the address that pinmem gives it.
testing::AssertionResult DevicesCanWrite(char *start, size_t size) {
    for (int device = DeviceCount() - 1; device >= 0; device--) {
        void *device_ptr = nullptr;
        const int value = start[0] == 1 ? 2 : 1;
        EXPECT_GPU(gpuSetDevice(device));
        EXPECT_OK(pinmem_device_pointer(start, &device_ptr));
        EXPECT_GPU(FillOnDevice(device_ptr, value, size, nullptr));
        EXPECT_GPU(gpuDeviceSynchronize());
        if (start[0] != value || std::memcmp(start, start + 1, size - 1) != 0) {
            return testing::AssertionFailure() << "device " << device << " did not";
        }
    }
    return testing::AssertionSuccess();
}

class Flags : public DevicePoolTest, public testing::WithParamInterface<unsigned> {};

constexpr unsigned kFlags[] = {0,
                               PINMEM_WRITE_COMBINED,
                               PINMEM_NONCOHERENT,
                               PINMEM_WRITE_COMBINED | PINMEM_NONCOHERENT | PINMEM_NO_HUGE_PAGES,
                               PINMEM_MAP_AND_REGISTER,
                               PINMEM_MAP_AND_REGISTER | PINMEM_NONCOHERENT | PINMEM_NO_HUGE_PAGES};

INSTANTIATE_TEST_SUITE_P(Pool, Flags, testing::ValuesIn(kFlags), testing::PrintToStringParamName());

TEST_P(Flags, EveryDeviceCanWriteABlockInPlace) {
    pinmem_pool *pool = NewPool(GetParam());
    for (size_t size : kBlockSizes) {
        char *block = Malloc(size, pool);
        EXPECT_TRUE(DevicesCanWrite(block, size));
        EXPECT_TRUE(DevicesCanWrite(block + 77, 100));
        EXPECT_OK(pinmem_free(block));
    }
}

TEST_P(Flags, TheVendorsReleaseCallsFailOnEveryBlock) {
    for (size_t size : {size_t{0}, 8 * kKiB, 2 * kMiB, 5 * kMiB}) {
        for (pinmem_pool *pool : {NewPool(GetParam()), NewPool(GetParam(), size, size)}) {
            char *block = Malloc(size, pool);
            EXPECT_NE(gpuFreeHost(block), gpuSuccess) << size;
            if (HipRelease() == 0) {  // fatal on HIP
                EXPECT_NE(gpuHostUnregister(block), gpuSuccess) << size;
            }
            EXPECT_TRUE(IsPinned(block));
            EXPECT_OK(pinmem_free_now(block));
            EXPECT_OK(Destroy(pool));
        }
    }
}

// The runtime refuses a copy that spans two of its allocations, however they lie in memory.
TEST_P(Flags, UnderChurnBlocksAreApartLargeEnoughAndEachGoodForOneCopy) {
    constexpr size_t kMost = 2 * kMiB;
    pinmem_pool *pool = NewPool(GetParam());
    DeviceBuffer device(kMost);
    std::mt19937 random(GetParam());
    std::map<char *, size_t> live;
    for (int step = 0; step < 200; step++) {
        const size_t size = 1 + random() % (kMost >> random() % 12);
        char *block = Malloc(size, pool);
        pinmem_block_info info;
        ASSERT_OK(pinmem_query(block + size - 1, &info));
        ASSERT_EQ(info.base, block);
        const auto next = live.lower_bound(block);
        ASSERT_TRUE(next == live.end() || block + info.size <= next->first);
        ASSERT_TRUE(next == live.begin() || std::prev(next)->first + std::prev(next)->second <= block);
        ASSERT_TRUE(IsPinned(block));
        ASSERT_GPU(gpuMemcpyAsync(device.data(), block, info.size, gpuMemcpyHostToDevice, nullptr));
        live[block] = info.size;
        while (random() % 24 < live.size() / 2) {
            const auto victim = std::next(live.begin(), static_cast<long>(random() % live.size()));
            ASSERT_OK(pinmem_free_async(victim->first, nullptr));
            live.erase(victim);
        }
    }
    for (const auto &[block, size] : live) EXPECT_OK(pinmem_free(block));
}

using Memory = DevicePoolTest;

TEST_F(Memory, ByDefaultAKernelTakesTheHostsPointerToABlockOfAnySize) {
    for (size_t size : {kKiB, kMiB, 8 * kMiB}) {
        char *block = Malloc(size);
        void *device_ptr = nullptr;
        EXPECT_OK(pinmem_device_pointer(block, &device_ptr));
        EXPECT_EQ(device_ptr, block);
        EXPECT_TRUE(DevicesCanWrite(block, size));
        EXPECT_OK(pinmem_free(block));
    }
}

TEST_F(Memory, RegisteredMemoryIsNotPassedOffAsWriteCombined) {
    pinmem_pool_options options{};
    options.flags = PINMEM_WRITE_COMBINED | PINMEM_MAP_AND_REGISTER;
    pinmem_pool *pool = nullptr;
    EXPECT_FAILS(pinmem_pool_create(&options, &pool), PINMEM_ERR_ARGUMENT, "write-combined");
}

TEST_F(Memory, ADirectBlockIsTheVendorsOwn) {
    double *block = nullptr;
    ASSERT_EQ(pinmem_direct_dmalloc(&block, kSize), PINMEM_OK);
    EXPECT_TRUE(IsPinned(block + kSize - 1));
    EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_INVALID_PTR, "");
    Stream stream;
    Gate gate(stream);
    EXPECT_TRUE(WaitsFor(gate, [&] { EXPECT_EQ(pinmem_direct_free(block), PINMEM_OK); }));
    EXPECT_FALSE(IsPinned(block));
}

TEST_F(Memory, APinOfAnyAlignmentServesEveryDeviceUntilItsLastUnpin) {
    Pages own(kSize);
    char *start = own + 3;
    const size_t size = kSize - 100;
    ASSERT_OK(pinmem_pin(start, size));
    ASSERT_OK(pinmem_pin(start, size));
    EXPECT_FAILS(pinmem_unpin(start, size - 1), PINMEM_ERR_NOT_FOUND, "");
    EXPECT_OK(pinmem_unpin(start, size));
    EXPECT_TRUE(DevicesCanWrite(start, size));
    EXPECT_OK(pinmem_unpin(start, size));
    EXPECT_FALSE(IsPinned(start));
    EXPECT_FAILS(pinmem_unpin(start, size), PINMEM_ERR_NOT_FOUND, "");
}

TEST_F(Memory, PinsThatShareAPageAreIndependentAndAPartialOverlapIsRefused) {
    Pages own(kSize);
    ASSERT_OK(pinmem_pin(own, 100));
    ASSERT_OK(pinmem_pin(own + 100, 100));
    EXPECT_FAILS(pinmem_pin(own + 50, 100), PINMEM_ERR_OVERLAP, "");
    EXPECT_FAILS(pinmem_pin(own + 150, 100), PINMEM_ERR_OVERLAP, "");
    EXPECT_FAILS(pinmem_pin(own, kSize), PINMEM_ERR_OVERLAP, "");
    EXPECT_OK(pinmem_unpin(own, 100));
    EXPECT_TRUE(DevicesCanWrite(own + 100, 100));
    EXPECT_OK(pinmem_unpin(own + 100, 100));
}

TEST_F(Memory, APinInsideAnotherKeepsItPinned) {
    Pages own(kSize);
    ASSERT_OK(pinmem_pin(own, kSize));
    ASSERT_OK(pinmem_pin(own + 5000, 100));
    EXPECT_OK(pinmem_unpin(own, kSize));
    EXPECT_TRUE(DevicesCanWrite(own + 5000, 100));
    EXPECT_OK(pinmem_unpin(own + 5000, 100));
    EXPECT_FALSE(IsPinned(own + 5000));
}

TEST_F(Memory, APinInsideABlockKeepsItFromEveryFree) {
    for (size_t size : kBlockSizes) {
        char *block = Malloc(size);
        ASSERT_OK(pinmem_pin(block + 10, 100));
        EXPECT_FAILS(pinmem_pin(block + 10, 2 * size), PINMEM_ERR_OVERLAP, "");
        EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_BUSY, "");
        EXPECT_FAILS(pinmem_free_now(block), PINMEM_ERR_BUSY, "");
        EXPECT_FAILS(pinmem_free_async(block, nullptr), PINMEM_ERR_BUSY, "");
        EXPECT_OK(pinmem_unpin(block + 10, 100));
        EXPECT_TRUE(IsPinned(block + 10));
        EXPECT_OK(pinmem_free_async(block, nullptr));
    }
}

TEST_F(Memory, APoolsIdleMemoryCannotBePinned) {
    char *block = Malloc(kSize, FixedPool());
    ASSERT_OK(pinmem_free_now(block));
    EXPECT_FAILS(pinmem_pin(block, kSize), PINMEM_ERR_OVERLAP, "pool");
}

TEST_F(Memory, TheLastUnpinWaitsForEveryDevice) {
    Pages own(kSize);
    std::memset(own, 1, kSize);
    ASSERT_OK(pinmem_pin(own, kSize));
    ASSERT_GPU(gpuSetDevice(DeviceCount() - 1));
    Stream stream;
    DeviceBuffer device(kSize);
    Gate gate(stream);
    ASSERT_GPU(device.Upload(own, stream));
    EXPECT_TRUE(WaitsFor(gate, [&] { EXPECT_OK(pinmem_unpin(own, kSize)); }));
    EXPECT_EQ(device.Count(1, stream), kSize);
}

TEST_F(Memory, OnlyBlocksAndPinsHaveADevicePointer) {
    Pages own(kSize);
    char *freed = Malloc(kSize);
    ASSERT_OK(pinmem_free_now(freed));
    for (char *address : {static_cast<char *>(own), freed}) {
        void *device_ptr = this;
        EXPECT_FAILS(pinmem_device_pointer(address, &device_ptr), PINMEM_ERR_INVALID_PTR, "");
        EXPECT_EQ(device_ptr, nullptr);
    }
}

TEST_F(Memory, ADevicesNumaNodesSuitAPool) {
    for (int device = 0; device < DeviceCount(); device++) {
        pinmem_pool_options options{};
        options.numa_nodes = UINT64_MAX;
        options.reserve_bytes = kSize;
        ASSERT_OK(pinmem_device_numa_nodes(device, &options.numa_nodes));
        EXPECT_NE(options.numa_nodes, UINT64_MAX);
        pinmem_pool *pool = nullptr;
        ASSERT_OK(pinmem_pool_create(&options, &pool));
        EXPECT_OK(pinmem_pool_destroy(pool));
    }
    uint64_t nodes = 0;
    EXPECT_FAILS(pinmem_device_numa_nodes(DeviceCount(), &nodes), PINMEM_ERR_ARGUMENT, "device");
    EXPECT_FAILS(pinmem_device_numa_nodes(-1, &nodes), PINMEM_ERR_ARGUMENT, "device");
    EXPECT_GPU(gpuGetLastError());
}

using ThreadState = DevicePoolTest;

TEST_F(ThreadState, TheRuntimesRefusalOfAPinDoesNotReachTheApplication) {
    if (HipRelease() != 0) GTEST_SKIP() << "HIP does not detect an overlap";
    Pages own(kSize);
    ASSERT_GPU(gpuHostRegister(own, kSize, gpuHostRegisterDefault));
    EXPECT_FAILS(pinmem_pin(own, kSize), PINMEM_ERR_OVERLAP, "");
    EXPECT_GPU(gpuGetLastError());
    EXPECT_GPU(gpuHostUnregister(own));
}

TEST_F(ThreadState, EveryCallLeavesTheCurrentDeviceAndTheLastErrorAsTheyWere) {
    const int home = DeviceCount() - 1;
    const bool keeps = KeepsLastError();
    Pages own(kSize);
    Stream foreign;
    char *recorded = Malloc(kSize);
    ASSERT_OK(pinmem_record_stream(recorded, foreign));
    ASSERT_GPU(gpuSetDevice(home));
    Stream stream;
    void *device_ptr = nullptr;
    uint64_t nodes = 0;
    pinmem_pool *pool = NewPool();
    const std::function<pinmem_status()> calls[] = {
        [&] { return pinmem_free_now(recorded); },
        [&] { return pinmem_free_async(Malloc(kSize, pool), stream); },
        [&] { return pinmem_free(Malloc(8 * kMiB, pool)); },
        [&] { return pinmem_pin(own, kSize); },
        [&] { return pinmem_device_pointer(own, &device_ptr); },
        [&] { return pinmem_unpin(own, kSize); },
        [&] { return pinmem_device_numa_nodes(0, &nodes); },
        [&] { return pinmem_pool_trim(nullptr, 0); },
        [&] { return Destroy(pool); },
        [&] { return pinmem_shutdown(); },
    };
    for (const auto &call : calls) {
        SCOPED_TRACE(&call - calls);
        ASSERT_EQ(gpuSetDevice(1000), gpuErrorInvalidDevice);
        EXPECT_OK(call());
        const gpuError_t error = gpuGetLastError();
        EXPECT_TRUE(error == gpuErrorInvalidDevice || (!keeps && error == gpuSuccess)) << error;
        int device = -1;
        EXPECT_GPU(gpuGetDevice(&device));
        EXPECT_EQ(device, home);
    }
}

TEST_F(ThreadState, PollingAnUnfinishedFreeLeavesNoError) {
    pinmem_pool *pool = FixedPool();
    char *block = Malloc(kSize, pool);
    Stream stream;
    Gate gate(stream);
    ASSERT_OK(pinmem_free_async(block, stream));
    EXPECT_FALSE(IsHandedOut(pool, block, kSize));
    EXPECT_GPU(gpuGetLastError());
}

}  // namespace
