// The beginning and the end of a process's use of the runtime: contexts, fork, reset and exit.
#include <pinmem/backends/memory.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "tests/gpu/pools.h"

namespace {

// A round trip through the default pool, with every kind of free.
void UseTheDevice() {
    Stream stream;
    DeviceBuffer device(kSize);
    char *block = Filled(kSize, 1);
    EXPECT_GPU(device.Upload(block, stream));
    EXPECT_OK(pinmem_free_async(block, stream));
    EXPECT_OK(pinmem_free_now(Filled(100, 2)));
    EXPECT_OK(pinmem_free(Filled(kSize, 2)));
    EXPECT_EQ(device.Count(1, stream), kSize);
}

using Fork = DevicePoolTest;

TEST_F(Fork, AChildFreesWhatItInheritedWithNoVendorCallAndWithoutThePages) {
    Stream stream;
    std::vector<char *> blocks;
    for (pinmem_pool *pool : {NewPool(), NewPool(PINMEM_MAP_AND_REGISTER)}) {
        for (size_t i = 0; i < 18; i++) {
            blocks.push_back(Filled(kBlockSizes[i / 6], 1, pool));
            ASSERT_OK(i % 2 ? pinmem_record_stream(blocks.back(), stream) : PINMEM_OK);
        }
    }
    InForkedChild([&] {
        for (size_t i = 0; i < blocks.size(); i++) {
            char *block = blocks[i];
            EXPECT_OK(i % 3 == 0   ? pinmem_free(block)
                      : i % 3 == 1 ? pinmem_free_now(block)
                                   : pinmem_free_async(block, stream));
            EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_INVALID_PTR, "");
        }
    });
    for (char *block : blocks) {
        EXPECT_EQ(block[0], 1);
        EXPECT_TRUE(IsPinned(block));
        EXPECT_OK(pinmem_free(block));
    }
}

TEST_F(Fork, AChildIsRefusedNewMemoryEvenWhereItsParentHadSomeToSpare) {
    pinmem_pool *fixed = FixedPool();
    Pages own(kSize);
    for (size_t size : kBlockSizes) ASSERT_OK(pinmem_free_now(Malloc(size)));
    char *block = Malloc(kSize);
    InForkedChild([&] {
        void *ptr = this;
        for (size_t size : kBlockSizes) EXPECT_FAILS(pinmem_malloc(&ptr, size), PINMEM_ERR_FORKED, "fork");
        EXPECT_EQ(ptr, nullptr);
        EXPECT_FAILS(pinmem_pool_malloc_wait(fixed, &ptr, kSize, UINT32_MAX), PINMEM_ERR_FORKED, "fork");
        EXPECT_FAILS(pinmem_pin(own, kSize), PINMEM_ERR_FORKED, "fork");
        EXPECT_FAILS(pinmem_device_pointer(block, &ptr), PINMEM_ERR_FORKED, "fork");
        uint64_t nodes = 0;
        EXPECT_FAILS(pinmem_device_numa_nodes(0, &nodes), PINMEM_ERR_FORKED, "fork");
        InForkedChild([&] { EXPECT_FAILS(pinmem_malloc(&ptr, kSize), PINMEM_ERR_FORKED, "fork"); });
    });
    EXPECT_OK(pinmem_free(block));
}

TEST_F(Fork, AChildCleansUpPendingFreesPinsAndPoolsWithoutWaiting) {
    pinmem_pool *pool = FixedPool();
    char *pending = Malloc(kSize, pool);
    char *live = Malloc(kSize);
    Pages own(kSize);
    Stream stream;
    ASSERT_OK(pinmem_pin(own, kSize));
    Gate gate(stream);
    ASSERT_OK(pinmem_free_async(pending, stream));
    InForkedChild([&] {
        EXPECT_OK(pinmem_record_stream(live, stream));
        EXPECT_OK(pinmem_free_now(live));
        EXPECT_OK(pinmem_unpin(own, kSize));
        EXPECT_EQ(Stats(pool).live_blocks, 0U);
        EXPECT_OK(pinmem_pool_trim(nullptr, 0));
        EXPECT_OK(pinmem_pool_destroy(pool));
        EXPECT_OK(pinmem_shutdown());
        void *ptr = nullptr;
        EXPECT_FAILS(pinmem_malloc(&ptr, kSize), PINMEM_ERR_FORKED, "fork");
    });
    EXPECT_FALSE(IsHandedOut(pool, pending, kSize));
    gate.Open();
    EXPECT_OK(pinmem_unpin(own, kSize));
    EXPECT_OK(pinmem_free(live));
}

TEST_F(Fork, AChildNeverDeadlocksOnWhatOtherThreadsWereDoing) {
    char *block = Malloc(kSize);
    std::atomic<bool> stop{false};
    std::thread streaming([&] {
        Stream stream;
        for (size_t i = 0; !stop; i++) {
            char *other = Malloc(kBlockSizes[i % 3]);
            EXPECT_OK(pinmem_record_stream(other, stream));
            EXPECT_OK(pinmem_free_async(other, nullptr));
            EXPECT_GPU(gpuDeviceSynchronize());
        }
    });
    std::thread pinning([&] {
        Pages own(kSize);
        while (!stop) {
            EXPECT_OK(pinmem_pin(own, kSize));
            EXPECT_OK(pinmem_pool_trim(nullptr, 0));
            EXPECT_OK(pinmem_unpin(own, kSize));
        }
    });
    for (int i = 0; i < 30 && !HasFailure(); i++) {
        InForkedChild([&] {
            // No EXPECT until the end: another thread may have held one of GoogleTest's locks, or a sanitizer's.
            if (pinmem_free_async(block, nullptr) || pinmem_pool_trim(nullptr, 0)) _exit(1);
            _exit(pinmem_unpin(block, kSize) != PINMEM_ERR_NOT_FOUND);
        });
    }
    stop = true;
    streaming.join();
    pinning.join();
    EXPECT_OK(pinmem_free(block));
}

// These start a new copy of the program before any call of the runtime's, so the fixture must make none there.
class FreshProcess : public testing::Test {
 protected:
    static void Run(int devices, const std::function<void()> &body) {
        if (!getenv(kMarker)) {
            RequireDevice();
            if (DeviceCount() < devices) GTEST_SKIP() << "this needs " << devices << " devices";
        }
        setenv(kMarker, "1", 1);
        InNewProcess(body);
        unsetenv(kMarker);
    }

 private:
    static constexpr const char *kMarker = "PINMEM_TEST_IN_FRESH_PROCESS";
};

TEST_F(FreshProcess, AChildMayAllocateIfItsParentNeverDid) {
    Run(1, [] {
        pinmem_pool *pool = nullptr;
        ASSERT_OK(pinmem_pool_create(nullptr, &pool));
        EXPECT_EQ(Stats(nullptr).pinned_bytes, 0U);
        EXPECT_OK(pinmem_free(nullptr));
        InForkedChild([&] {
            UseTheDevice();
            EXPECT_OK(pinmem_free(Malloc(kSize, pool)));
        });
    });
}

TEST_F(FreshProcess, NoCallMakesAContextOnADeviceThatTheProcessDoesNotUse) {
    if (HipRelease() == 5) GTEST_SKIP() << "not every HIP 5 can tell";
    Run(2, [] {
        ASSERT_GPU(gpuSetDevice(1));
        UseTheDevice();
        EXPECT_OK(pinmem_free_async(Malloc(kSize), nullptr));
        OnAnotherThread([] {
            Pages own(kSize);
            uint64_t nodes = 0;
            EXPECT_OK(pinmem_device_numa_nodes(0, &nodes));
            EXPECT_OK(pinmem_free(Malloc(32 * kMiB)));
            EXPECT_OK(pinmem_pin(own, kSize));
            EXPECT_OK(pinmem_unpin(own, kSize));
            EXPECT_OK(pinmem_shutdown());
        });
        bool in_use = true;
        EXPECT_EQ(pinmem_vendor_device_in_use(0, &in_use), 0);
        EXPECT_FALSE(in_use);
    });
}

TEST_F(FreshProcess, AfterAShutdownAndADeviceResetEveryPoolWorksAgain) {
    Run(1, [] {
        pinmem_pool_options options{};
        options.limit_bytes = options.reserve_bytes = kSize;
        pinmem_pool *pool = nullptr;
        ASSERT_OK(pinmem_pool_create(&options, &pool));
        for (int round = 0; round < 3; round++) {
            UseTheDevice();
            char *block = Filled(kSize, 1, pool);
            EXPECT_TRUE(IsPinned(block));
            EXPECT_FAILS(pinmem_shutdown(), PINMEM_ERR_BUSY, "");
            EXPECT_OK(pinmem_free_async(block, nullptr));
            OnAnotherThread([] { EXPECT_OK(pinmem_shutdown()); });
            ASSERT_GPU(gpuDeviceReset());
        }
    });
}

// Handlers run in reverse order, so one that is registered first runs after the runtime's own.
TEST_F(FreshProcess, FreesSucceedAfterTheRuntimesOwnExitHandler) {
    Run(1, [] {
        static char *blocks[3];
        static Pages *own = new Pages(kSize);
        std::atexit([] {
            if (pinmem_free(blocks[0]) || pinmem_free_async(blocks[1], nullptr) || pinmem_free_now(blocks[2]) ||
                pinmem_unpin(*own, kSize) || pinmem_shutdown()) {
                std::fprintf(stderr, "%s\n", pinmem_last_error());
                _exit(1);
            }
        });
        for (char *&block : blocks) block = Malloc(kSize);
        EXPECT_OK(pinmem_record_stream(blocks[2], nullptr));
        EXPECT_OK(pinmem_free_async(Malloc(kSize), nullptr));
        EXPECT_OK(pinmem_pin(*own, kSize));
    });
}

}  // namespace
