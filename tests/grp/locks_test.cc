// The conformance suite: exclusion, waiting, and damage.
#include <algorithm>
#include <deque>
#include <random>
#include <vector>

#include "tests/grp/ranks.h"

namespace {

// Every update adds 1 to the whole of a block and a get finds each block level, so a lost or torn update shows. The
// blocks lie across the ranks' borders.
void CheckUpdates(size_t block, int threads, int steps) {
    constexpr size_t kBlocks = 6;
    OnRanksWith(kBlocks * block * sizeof(double) / kRanks, {}, [&](pinmem_grp *grp, int me) {
        std::vector<std::vector<double>> counts(threads, std::vector<double>(kBlocks));
        auto work = [&](int rank, int thread, bool really) {
            std::mt19937 random(rank * 100 + thread);
            std::vector<double> ones(2 * block, 1), seen(2 * block);
            for (int step = 0; step < steps; step++) {
                const size_t blocks = 1 + random() % 2, first = random() % (kBlocks - blocks + 1), kind = random() % 3;
                const size_t at = first * block, count = blocks * block;
                if (!really) {
                    for (size_t i = 0; i < blocks; i++) counts[thread][first + i] += kind != 2;
                } else if (kind == 0) {
                    ASSERT_OK(pinmem_grp_sum_reduction(grp, ones.data(), at, count));
                } else if (kind == 1) {
                    Held held(grp, at * sizeof(double), count * sizeof(double));
                    std::copy_n(held.doubles(), count, seen.begin());
                    if (step % 8 == 0) std::this_thread::yield();
                    for (size_t i = 0; i < count; i++) held.doubles()[i] = seen[i] + 1;
                } else {
                    ASSERT_OK(pinmem_grp_get(grp, at * sizeof(double), count * sizeof(double), seen.data()));
                    ASSERT_EQ(std::count(seen.begin(), seen.begin() + block, seen[0]), static_cast<long>(block));
                }
            }
        };
        std::vector<std::thread> others;
        for (int thread = 1; thread < threads; thread++) others.emplace_back(work, me, thread, true);
        work(me, 0, true);
        for (std::thread &other : others) other.join();
        EXPECT_OK(pinmem_grp_sync(grp));

        for (int rank = 0; rank < kRanks; rank++) {
            for (int thread = 0; thread < threads; thread++) work(rank, thread, false);
        }
        const auto *mine = static_cast<double *>(pinmem_grp_localdata(grp));
        for (size_t i = 0; i < pinmem_grp_localsize(grp) / sizeof(double); i++) {
            double wanted = 0;
            for (const auto &each : counts) wanted += each[(pinmem_grp_offset(grp, me) / sizeof(double) + i) / block];
            ASSERT_EQ(mine[i], wanted) << "at " << i;
        }
    });
}

TEST(Locks, NoSmallUpdateIsLost) {
    CheckUpdates(2, 1, OneNode() ? 20000 : 40);
}

TEST(Locks, NoUpdateOfSeveralPagesIsLost) {
    CheckUpdates(1500, 1, OneNode() ? 1500 : 20);
}

TEST(Locks, NoLargeUpdateIsLost) {
    CheckUpdates(24000, 1, OneNode() ? 100 : 10);
}

TEST(Locks, NoUpdateIsLostAmongThreads) {
    if (!ThreadsAllowed()) GTEST_SKIP();
    CheckUpdates(300, 3, OneNode() ? 2000 : 10);
}

TEST(Locks, NeighbouringBytesDoNotBlockEachOther) {
    OnRanksWith(64, {}, [](pinmem_grp *grp, int me) {
        Held one(grp, me, 1), another(grp, 8 + me, 1);
        Meet();
        const double term = 1;
        EXPECT_OK(pinmem_grp_sum_reduction(grp, &term, 2 + me, 1));
        EXPECT_EQ(GetDouble(grp, 16 + 8 * me), 1);
        Meet();
    });
}

TEST(Locks, SumsOnBothSidesOfAHeldRangeArriveMeanwhile) {
    OnRanksWith(24, {}, [](pinmem_grp *grp, int me) {
        std::deque<Held> held;
        if (me == 1) held.emplace_back(grp, 8, 8);
        Meet();
        const double one = 1;
        for (int at : {0, 2}) EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, at, 1));
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(GetDouble(grp, 0) + GetDouble(grp, 16), 2 * kRanks);
    });
}

TEST(Locks, AThreadMayHoldAThousandRanges) {
    OnRanksWith(8200, {}, [](pinmem_grp *grp, int me) {
        std::deque<Held> held;
        for (int i = 0; me == 3 && i < 1025; i++) *held.emplace_back(grp, 8 * i, 8).doubles() = i;
        Meet();
        if (me == 3) EXPECT_FAILS(pinmem_grp_put(grp, 8190, 1, "x"), PINMEM_ERR_DEADLOCK, "holds bytes [8184, 8192)");
        held.clear();
        Meet();
        EXPECT_EQ(GetDouble(grp, 8 * 1024), 1024);
    });
}

TEST(Locks, AskingForHeldBytesIsADeadlock) {
    OnRanksWith(64, {}, [](pinmem_grp *grp, int me) {
        const uint64_t at = 64 * (3 - me);
        Held held(grp, at + 8, 16);
        double buffer[2] = {};
        void *data;
        EXPECT_FAILS(pinmem_grp_obtain_readwrite(grp, at, 9, &data), PINMEM_ERR_DEADLOCK, "release those first");
        EXPECT_FAILS(pinmem_grp_get(grp, at + 23, 2, buffer), PINMEM_ERR_DEADLOCK, "while it holds");
        EXPECT_FAILS(pinmem_grp_sum_reduction(grp, buffer, at / 8, 2), PINMEM_ERR_DEADLOCK, "while it holds");
    });
}

TEST(Locks, AWaitTimesOutAndNamesTheHolder) {
    OnRanksWith(64, Impatient(300), [](pinmem_grp *grp, int me) {
        std::deque<Held> held;
        if (me == 2) held.emplace_back(grp, 60, 8);
        Meet();
        char byte;
        const void *seen;
        if (me != 2) EXPECT_FAILS(pinmem_grp_get(grp, 63, 1, &byte), PINMEM_ERR_TIMEOUT, "rank 2 holds bytes [60, ");
        ASSERT_OK(pinmem_grp_obtain_readonly(grp, 63, 1, &seen));
        EXPECT_OK(pinmem_grp_release_readonly(grp, seen, 63, 1));
        Meet();
        held.clear();
        EXPECT_OK(pinmem_grp_get(grp, 63, 1, &byte));
    });
}

TEST(Locks, ASumWaitsForAReadwrite) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        std::deque<Held> held;
        if (me == 0) held.emplace_back(grp, 0, 8);
        Meet();
        const double one = 1;
        if (me == 0) {
            for (int rank = 1; rank < kRanks; rank++) AwaitPrinted(grp, "awaited by rank " + std::to_string(rank));
            EXPECT_EQ(*held[0].doubles(), 0);
            *held[0].doubles() = 10;
            held.clear();
        } else {
            EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, 0, 1));
        }
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(GetDouble(grp, 0), 13);
    });
}

// Rank 0 holds the first double. Rank 3 queues for both, and then rank 2 for the second, which is free.
TEST(Locks, ANewcomerQueuesBehindAWaiterButAHolderPasses) {
    OnRanksWith(24, {}, [](pinmem_grp *grp, int me) {
        const uint64_t go = 16;
        std::deque<Held> held;
        if (me == 0) held.emplace_back(grp, 0, 8);
        Meet();
        if (me == 0) {
            AwaitPrinted(grp, "awaited by rank 3");
            *Held(grp, go, 8).doubles() = 1;
            AwaitPrinted(grp, "bytes [8, 16) awaited by rank 2");
            *Held(grp, 8, 8).doubles() = 1;
            held.clear();
        } else if (me == 3) {
            Held(grp, 0, 16).doubles()[1] *= 10;
        } else if (me == 2) {
            while (GetDouble(grp, go) == 0) Sleep(1);
            *Held(grp, 8, 8).doubles() += 2;
        }
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(GetDouble(grp, 8), 12);
    });
}

// Rank 0 holds the second double, and rank 1 queues for it and the third. Rank 3 sums into the free ones.
TEST(Locks, ASumQueuesBehindAWaiterAndThoseBesideItDoNot) {
    OnRanksWith(32, {}, [](pinmem_grp *grp, int me) {
        std::deque<Held> held;
        if (me == 0) held.emplace_back(grp, 8, 8);
        Meet();
        if (me == 0) {
            AwaitPrinted(grp, "awaited by rank 1");
            *Held(grp, 120, 8).doubles() = 1;
            AwaitPrinted(grp, "bytes [16, 24) awaited by rank 3");
            EXPECT_EQ(GetDouble(grp, 0) + GetDouble(grp, 24), 8);
            held.clear();
        } else if (me == 1) {
            Held(grp, 8, 16).doubles()[1] = 10;
        } else if (me == 3) {
            for (; GetDouble(grp, 120) == 0; Sleep(1)) EXPECT_OK(pinmem_grp_catchup(grp));
            const double two = 2;
            for (int round = 1; round <= 2; round++) {
                for (int at : {0, 3}) EXPECT_OK(pinmem_grp_sum_reduction(grp, &two, at, 1));
                if (round == 1) EXPECT_EQ(GetDouble(grp, 0), 2);
            }
            EXPECT_OK(pinmem_grp_sum_reduction(grp, &two, 2, 1));
        }
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(GetDouble(grp, 16), 12);
    });
}

// Rank 2 holds the upper end of what rank 3 waits for, and must still get the lower end, which another rank owns.
TEST(Locks, AWaiterHoldsNoPartOfItsRange) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        std::deque<Held> held;
        if (me == 2) held.emplace_back(grp, 16, 8);
        Meet();
        if (me == 3) EXPECT_EQ(*Held(grp, 0, 24).doubles(), 1);
        if (me != 2) return;
        AwaitPrinted(grp, "awaited by rank 3");
        *Held(grp, 0, 8).doubles() = 1;
    });
}

TEST(Locks, OnOneNodeACycleGivesOneOfItsThreadsADeadlock) {
    if (!OneNode()) GTEST_SKIP();
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        double deadlocks = 0, next;
        {
            Held held(grp, 8 * me, 8);
            Meet();
            const pinmem_status status = pinmem_grp_get(grp, 8 * ((me + 1) % kRanks), 8, &next);
            if (status) EXPECT_FAILS(status, PINMEM_ERR_DEADLOCK, "cycle");
            deadlocks = status != PINMEM_OK;
        }
        EXPECT_OK(pinmem_grp_sum_reduction(grp, &deadlocks, 0, 1));
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(GetDouble(grp, 0), 1);
    });
}

void DieHolding(pinmem_grp *grp, uint64_t offset, size_t size) {
    std::thread([&] {
        void *data;
        EXPECT_OK(pinmem_grp_obtain_readwrite(grp, offset, size, &data));
    }).join();
}

TEST(Damage, BytesThatAThreadDiedHoldingFailEveryCallUntilTheyAreCleared) {
    if (!ThreadsAllowed()) GTEST_SKIP();
    OnRanksWith(64, {}, [](pinmem_grp *grp, int me) {
        if (me == 1) DieHolding(grp, 104, 48);
        Meet();
        double value = 0;
        void *data;
        const void *seen;
        for (uint64_t at : {104, 144}) {
            EXPECT_FAILS(pinmem_grp_get(grp, at, 8, &value), PINMEM_ERR_DAMAGED, "rank 1 or a thread of it died");
            EXPECT_FAILS(pinmem_grp_put(grp, at, 8, &value), PINMEM_ERR_DAMAGED, "pinmem_grp_clear_damage");
            EXPECT_FAILS(pinmem_grp_sum_reduction(grp, &value, at / 8, 1), PINMEM_ERR_DAMAGED, "");
            EXPECT_FAILS(pinmem_grp_obtain_readonly(grp, at, 1, &seen), PINMEM_ERR_DAMAGED, "");
            EXPECT_FAILS(pinmem_grp_obtain_writeonly(grp, at, 1, &data), PINMEM_ERR_DAMAGED, "");
            EXPECT_FAILS(pinmem_grp_obtain_readwrite(grp, at, 1, &data), PINMEM_ERR_DAMAGED, "");
        }
        EXPECT_EQ(GetDouble(grp, 96) + GetDouble(grp, 152), 0);
        Meet();
        EXPECT_OK(pinmem_grp_clear_damage(grp, 112, 8));
        EXPECT_EQ(GetDouble(grp, 112), 0);
        for (uint64_t at : {111, 120}) EXPECT_FAILS(pinmem_grp_get(grp, at, 1, &value), PINMEM_ERR_DAMAGED, "");
        Meet();
        if (me == 3) EXPECT_OK(pinmem_grp_clear_damage(grp, 0, 256));
        Meet();
        EXPECT_EQ(*Held(grp, 0, 256).doubles(), 0);
    });
}

TEST(Damage, IsStillReportedAfterSyncsThatSucceedOrFail) {
    if (!ThreadsAllowed()) GTEST_SKIP();
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        if (me == 0) DieHolding(grp, 0, 8);
        for (int i = 0; i < 3; i++) EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_FAILS(me == 2 ? pinmem_grp_counter_reset(grp) : pinmem_grp_sync(grp), PINMEM_ERR_ARGUMENT, "");
        const void *seen;
        EXPECT_FAILS(pinmem_grp_obtain_readonly(grp, 0, 8, &seen), PINMEM_ERR_DAMAGED, "rank 0");
        if (seen) EXPECT_OK(pinmem_grp_release_readonly(grp, seen, 0, 8));
    });
}

TEST(Damage, EndsWithTheMemory) {
    if (!ThreadsAllowed()) GTEST_SKIP();
    OnRanksWith(1 << 20, {}, [](pinmem_grp *grp, int me) {
        DieHolding(grp, (3 - me) << 20, 1 << 20);
        Meet();
        double value;
        EXPECT_FAILS(pinmem_grp_get(grp, 0, 8, &value), PINMEM_ERR_DAMAGED, "rank 3");
        ASSERT_OK(pinmem_grp_set_localsize(grp, 8));
        EXPECT_EQ(*Held(grp, 0, 32).doubles(), 0);
    });
}

}  // namespace
