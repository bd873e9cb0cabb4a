// A GPU build on a machine with no GPU. It hides the machine's devices first, so it runs the same everywhere.
#include <pinmem/direct.h>

#include <cstdlib>

#include "tests/gpu/devices.h"
#include "tests/pool/fixture.h"

#ifdef PINMEM_SIMULATED
#include "tests/sim/sim.h"
#endif

namespace {

class NoDevice : public testing::Test {
 protected:
    static void SetUpTestSuite() {
        setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
        setenv("HIP_VISIBLE_DEVICES", "-1", 1);
#ifdef PINMEM_SIMULATED
        sim::SetCondition(sim::Condition::kNoDriver);
#endif
    }

    void SetUp() override { ASSERT_EQ(DeviceCount(), 0); }

    void *ptr_ = this;
};

// The message says where to turn.
#define EXPECT_NO_DEVICE(call) EXPECT_FAILS(call, PINMEM_ERR_NO_DEVICE, "host backend")

TEST_F(NoDevice, PooledAllocationSaysSoAndGivesNoPageableMemory) {
    for (size_t size : {size_t{0}, kKiB, 64 * kMiB}) {
        ptr_ = this;
        EXPECT_NO_DEVICE(pinmem_malloc(&ptr_, size));
        EXPECT_EQ(ptr_, nullptr);
    }
    double *typed = nullptr;
    EXPECT_NO_DEVICE(pinmem_dmalloc(&typed, 10));
    EXPECT_NO_DEVICE(pinmem_calloc(&ptr_, 10, 10));
    EXPECT_NO_DEVICE(pinmem_pool_malloc_wait(nullptr, &ptr_, kKiB, UINT32_MAX));
    EXPECT_EQ(Stats().pinned_bytes, 0U);
}

TEST_F(NoDevice, DirectAllocationSaysSo) {
    EXPECT_EQ(pinmem_direct_malloc(&ptr_, kKiB), PINMEM_ERR_NO_DEVICE);
    EXPECT_EQ(ptr_, nullptr);
    double value = 0;
    double *typed = &value;
    EXPECT_EQ(pinmem_direct_dmalloc(&typed, 0), PINMEM_ERR_NO_DEVICE);
    EXPECT_EQ(typed, nullptr);
}

TEST_F(NoDevice, AReserveIsRefusedByEitherRoute) {
    for (unsigned flags : {0U, unsigned{PINMEM_MAP_AND_REGISTER}}) {
        pinmem_pool_options options{};
        options.flags = flags;
        options.reserve_bytes = kMiB;
        pinmem_pool *pool = nullptr;
        EXPECT_NO_DEVICE(pinmem_pool_create(&options, &pool));
        EXPECT_EQ(pool, nullptr);
    }
}

TEST_F(NoDevice, PinningAndAskingAboutADeviceSaySo) {
    char own[100];
    uint64_t nodes = 0;
    EXPECT_NO_DEVICE(pinmem_pin(own, sizeof own));
    EXPECT_FAILS(pinmem_unpin(own, sizeof own), PINMEM_ERR_NOT_FOUND, "");
    EXPECT_NO_DEVICE(pinmem_device_numa_nodes(0, &nodes));
}

TEST_F(NoDevice, CleaningUpSucceeds) {
    EXPECT_OK(pinmem_free(nullptr));
    EXPECT_OK(pinmem_free_async(nullptr, nullptr));
    EXPECT_EQ(pinmem_direct_free(nullptr), PINMEM_OK);
    EXPECT_FAILS(pinmem_free(ptr_), PINMEM_ERR_INVALID_PTR, "");
    EXPECT_OK(pinmem_pool_trim(nullptr, 0));
    EXPECT_OK(pinmem_shutdown());
}

}  // namespace
