// Two threads' calls, with the second made at each point of the first in turn.
#include <vector>

#include "tests/pool/fixture.h"
#include "tests/support/faults.h"
#include "tests/support/interruption.h"

namespace {

using Races = PoolTest;

// `race` gives what its Interruption's Finish did.
void AtEachPoint(const std::function<bool(long n)> &race) {
    long n = 0;
    for (bool came = true; came && !testing::Test::HasFailure(); n++) {
        SCOPED_TRACE(testing::Message() << "point " << n);
        came = race(n);
    }
    EXPECT_GT(n, 2);
}

// Runs `other` while the only memory that the process may pin is being unpinned. Says whether it ever had to wait.
bool DuringATrim(const std::function<void()> &other) {
    setenv("PINMEM_LIMIT", "1M", 1);
    bool waited = false;
    AtEachPoint([&](long n) {
        Pool idle;
        EXPECT_OK(pinmem_free_now(Malloc(MiB, idle)));
        Interruption interruption(n, other);
        EXPECT_OK(pinmem_pool_trim(idle, 1));
        const bool came = interruption.Finish();
        waited |= interruption.waited();
        EXPECT_OK(pinmem_shutdown());
        return came;
    });
    return waited;
}

TEST_F(Races, AFixedPoolKeepsItsReserveWhenItFallsIdleDuringARefusal) {
    AtEachPoint([](long n) {
        Pool fixed(MiB, MiB);
        void *all = Malloc(MiB, fixed), *block;
        Interruption interruption(n, [&] { EXPECT_OK(pinmem_free_now(all)); });
        const pinmem_status status = pinmem_pool_malloc(fixed, &block, 64 * KiB);
        const bool came = interruption.Finish();
        if (status != PINMEM_ERR_LIMIT) EXPECT_OK(status);
        EXPECT_EQ(Stats(fixed).unpin_calls, 0U);
        EXPECT_OK(pinmem_free_now(block));
        return came;
    });
}

TEST_F(Races, NoBlockIsRefusedForTheChargeOfAPinThatThenFails) {
    Pool pool(MiB);
    const auto use_all = [&] { EXPECT_OK(pinmem_free_now(Malloc(MiB, pool))); };
    use_all();
    AtEachPoint([&](long n) {
        EXPECT_OK(pinmem_pool_trim(pool, 0));
        void *block;
        Interruption interruption(n, use_all);
        {
            const FailNthAllocation chunks_record(0);
            (void)pinmem_pool_malloc(pool, &block, MiB);
        }
        EXPECT_OK(pinmem_free_now(block));
        return interruption.Finish();
    });
}

TEST_F(Races, ABlockAPinAndAReserveWaitForTheRoomThatATrimIsMaking) {
    InNewProcess([] {
        std::vector<char> mine(MiB / 2);
        EXPECT_TRUE(DuringATrim([] { EXPECT_OK(pinmem_free_now(Malloc(MiB))); }));
        EXPECT_TRUE(DuringATrim([] { const Pool reserved(0, MiB); }));
        EXPECT_TRUE(DuringATrim([&] {
            ASSERT_OK(pinmem_pin(mine.data(), mine.size()));
            EXPECT_OK(pinmem_unpin(mine.data(), mine.size()));
        }));
    });
}

void WaitBrieflyForAll() {
    void *block;
    const pinmem_status status = pinmem_pool_malloc_wait(nullptr, &block, MiB, 1);
    if (status != PINMEM_ERR_TIMEOUT) EXPECT_OK(status);
    EXPECT_OK(pinmem_free_now(block));
}

// An unpin waits for the devices, so it can take any time.
TEST_F(Races, AWaitingAllocationTimesOutWhileAnotherThreadUnpins) {
    InNewProcess([] { EXPECT_FALSE(DuringATrim(WaitBrieflyForAll)); });
}

TEST_F(Races, AWaitingAllocationTimesOutWhileTheDefaultPoolsReserveHasNoRoom) {
    InNewProcess([] {
        setenv("PINMEM_LIMIT", "1M", 1);
        setenv("PINMEM_RESERVE", "1M", 1);
        // The reserve is due only once in a process. On a GPU a child can allocate as long as its parent has not.
        bool *came = SharedFlag();
        AtEachPoint([&](long n) {
            InForkedChild([&] {
                Pool idle;
                EXPECT_OK(pinmem_free_now(Malloc(MiB, idle)));
                Interruption interruption(n, WaitBrieflyForAll);
                EXPECT_OK(pinmem_pool_trim(idle, 1));
                *came = interruption.Finish();
                EXPECT_FALSE(interruption.waited());
            });
            return *came;
        });
    });
}

}  // namespace
