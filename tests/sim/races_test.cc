// What happens to a pool while one of its calls is inside the runtime, or is releasing a finished free.
#include <future>
#include <optional>

#include "tests/gpu/pools.h"
#include "tests/sim/sim.h"
#include "tests/support/faults.h"
#include "tests/support/interruption.h"

namespace {

using sim::Call;
using DeviceRaces = DevicePoolTest;

TEST_F(DeviceRaces, AFinishedFreeThatAnotherThreadIsReleasingIsNotMissed) {
    pinmem_pool *pool = FixedPool();
    Stream stream;
    bool came = true, waited = false;
    for (long n = 0; came; n++) {
        char *all = Malloc(kFixedBytes, pool);
        ASSERT_OK(pinmem_record_stream(all, stream));
        ASSERT_OK(pinmem_free_now(all));
        Interruption interruption(n, [&] { EXPECT_OK(pinmem_free_now(Malloc(kFixedBytes, pool))); });
        (void)Stats(pool);
        came = interruption.Finish();
        waited |= interruption.waited();
    }
    EXPECT_TRUE(waited);
}

TEST_F(DeviceRaces, AReserveIsPinnedOnceThoughTheBlockThatBroughtItBackFails) {
    InNewProcess([] {  // where a pool has few spare records
        constexpr size_t kReserve = 4 * kMiB;
        Pool pool(0, kReserve);
        ASSERT_OK(pinmem_pool_trim(pool, 0));
        ASSERT_OK(pinmem_free_now(Malloc(kReserve + kMiB, pool)));
        std::vector<void *> blocks = {Malloc(kReserve, pool)};

        // While the reserve is being pinned, other blocks use up the records, and no more can be had.
        std::optional<FailNthAllocation> records;
        sim::OnCall([&](Call call) {
            if (call != Call::kHostAlloc) return 0;
            records.emplace(0);
            for (void *block; pinmem_pool_malloc(pool, &block, 8 * kKiB) == PINMEM_OK;) blocks.push_back(block);
            records.emplace(0);
            return 0;
        });
        void *block;
        EXPECT_FAILS(pinmem_pool_malloc(pool, &block, 2 * kMiB), PINMEM_ERR_NO_MEMORY, "records");
        sim::OnCall(nullptr);
        records.reset();

        blocks.push_back(Malloc(kReserve, pool));
        const size_t pinned = Stats(pool).pinned_bytes;
        blocks.push_back(Malloc(2 * kMiB, pool));
        EXPECT_LT(Stats(pool).pinned_bytes - pinned, kReserve);
        for (void *live : blocks) EXPECT_OK(pinmem_free_now(live));
    });
}

TEST_F(DeviceRaces, AtTheRuntimesQuotaAnUnpinIsWaitedForThoughOtherPinsFailMeanwhile) {
    sim::SetQuota(6 * kMiB);
    pinmem_pool *idle = NewPool(), *registered = NewPool(PINMEM_MAP_AND_REGISTER);
    ASSERT_OK(pinmem_free_now(Malloc(4 * kMiB, idle)));
    std::future<char *> other;
    const auto let_it_run = [&] { other.wait_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50)); };
    sim::OnCall([&](Call call) {
        if (call != Call::kFreeHost) return call == Call::kHostRegister ? 999 : 0;
        other = std::async(std::launch::async, Malloc, 4 * kMiB, nullptr);
        let_it_run();
        OnAnotherThread([&] {
            void *block;
            EXPECT_FAILS(pinmem_pool_malloc(registered, &block, 1), PINMEM_ERR_BACKEND, "999");
        });
        let_it_run();
        return 0;
    });
    EXPECT_OK(pinmem_pool_trim(idle, 0));
    EXPECT_OK(pinmem_free_now(other.get()));
    sim::OnCall(nullptr);
}

}  // namespace
