// Every request that the pool makes for memory fails in turn.
#include "tests/support/faults.h"
#include "tests/support/cancel.h"

#include <vector>

#include "tests/pool/fixture.h"

namespace {

using Faults = PoolTest;

// A call may fail once, with a message. It has changed nothing, so it then succeeds.
void Retry(const std::function<pinmem_status()> &call) {
    const pinmem_status status = call();
    if (status == PINMEM_OK) return;
    EXPECT_TRUE(status == PINMEM_ERR_NO_MEMORY || status == PINMEM_ERR_LIMIT) << pinmem_last_error();
    EXPECT_TRUE(std::string(pinmem_last_error()).contains(';')) << "no remedy: " << pinmem_last_error();
    EXPECT_OK(call());
}

void UseEveryPart(std::vector<char> &mine) {
    const pinmem_pool_options options = {"faults", 4 * MiB, 64 * KiB, PINMEM_MAP_AND_REGISTER, 0};
    pinmem_pool *pool;
    Retry([&] { return pinmem_pool_create(&options, &pool); });
    void *blocks[60];
    for (size_t i = 0; i < std::size(blocks); i++) {
        Retry([&] { return pinmem_pool_malloc(i % 2 ? pool : nullptr, &blocks[i], i < 6 ? 100 * i : 1000 * i); });
    }
    for (void *range : {static_cast<void *>(mine.data()), blocks[1]}) {
        Retry([&] { return pinmem_pin(range, 64); });
        Retry([&] { return pinmem_record_stream(range, nullptr); });
        EXPECT_OK(pinmem_unpin(range, 64));
    }
    EXPECT_EQ(Stats(pool).live_blocks + Stats().live_blocks, std::size(blocks));
    for (void *block : blocks) Retry([&] { return pinmem_free_async(block, nullptr); });
    EXPECT_OK(pinmem_pool_destroy(pool));
    EXPECT_OK(pinmem_shutdown());
}

// The records of a pool are reused, so only a new process makes every request.
TEST_F(Faults, AFailureOfEachRequestInTurnLeavesThePoolWhole) {
    InNewProcess([] {
        std::vector<char> mine(64);
        bool *fired = SharedFlag();
        long n = 0;
        for (*fired = true; *fired && !HasFailure(); n++) {
            InForkedChild([&] {
                const FailNthAllocation fault(n);
                UseEveryPart(mine);
                *fired = fault.fired();
            });
        }
        EXPECT_GT(n, 20);
    });
}

TEST(Cancellation, DoesNotEndAThreadThatStartsThePoolOrWaitsForRoom) {
    if (kGpu) GTEST_SKIP() << "a runtime has cancellation points of its own";
    InNewProcess([] {
        EXPECT_TRUE(ReturnsThoughCancelled([] {
            Pool pool(MiB);
            void *all = Malloc(MiB, pool), *more;
            EXPECT_EQ(pinmem_pool_malloc_wait(pool, &more, 64, 2), PINMEM_ERR_TIMEOUT);
            EXPECT_OK(pinmem_free(all));
        }));
    });
}

}  // namespace
