// What only a group over MPI does.
#include <pinmem/pinmem.h>
#include <unistd.h>

#include <deque>
#include <utility>

#include "tests/grp/ranks_mpi.h"

// Through MPI's profiling interface, which makes one call on one rank fail.
static bool fail_next_put, fail_next_window;
static MPI_Win last_window;

int MPI_Put(const void *from, int count, MPI_Datatype type, int rank, MPI_Aint at, int to_count, MPI_Datatype to_type,
            MPI_Win window) {
    if (fail_next_put && std::exchange(fail_next_put, false)) return MPI_ERR_OTHER;
    return PMPI_Put(from, count, type, rank, at, to_count, to_type, window);
}

int MPI_Win_create(void *base, MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *window) {
    const int error = PMPI_Win_create(base, bytes, unit, info, comm, window);
    last_window = *window;
    return std::exchange(fail_next_window, false) ? MPI_ERR_NO_MEM : error;
}

namespace {

int WorldRank() {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

TEST(Mpi, SeveralGroupsLiveAtOnceOnAnyCommunicator) {
    const int me = WorldRank();
    MPI_Comm comms[3] = {MPI_COMM_SELF};
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &comms[2]);
    const pinmem_grp_options options = WithNodes();
    pinmem_grp *groups[3];
    ASSERT_OK(pinmem_grp_open_mpi(comms[0], &options, &groups[0]));
    ASSERT_OK(pinmem_grp_open_mpi(comms[1], &options, &groups[1]));
    ASSERT_OK(pinmem_grp_open_mpi_fortran(MPI_Comm_c2f(comms[2]), &options, &groups[2]));
    int place;
    MPI_Comm machine;
    MPI_Comm_split_type(comms[2], MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place);
    for (MPI_Comm *comm : {&comms[1], &comms[2], &machine}) MPI_Comm_free(comm);
    EXPECT_EQ(pinmem_grp_me(groups[2]), 3 - me);
    EXPECT_EQ(pinmem_grp_local_rank(groups[2]), place % options.ranks_per_node);
    const double term = 1 << me, wanted[] = {term, me % 2 ? 10. : 5., 15};
    for (pinmem_grp *grp : groups) ASSERT_OK(pinmem_grp_set_localsize(grp, 8));
    for (pinmem_grp *grp : groups) EXPECT_OK(pinmem_grp_sum_reduction(grp, &term, 0, 1));
    for (pinmem_grp *grp : groups) EXPECT_OK(pinmem_grp_sync(grp));
    for (int i : {0, 1, 2}) EXPECT_EQ(GetDouble(groups[i], 0), wanted[i]);
    for (pinmem_grp *grp : groups) EXPECT_OK(pinmem_grp_close(grp));
}

TEST(Mpi, AnOpenThatOneRankGetsWrongFailsOnAll) {
    pinmem_grp_options options = WithNodes();
    options.flags = WorldRank() == 2 ? 7 : 0;
    pinmem_grp *grp;
    EXPECT_FAILS(pinmem_grp_open_mpi(MPI_COMM_WORLD, &options, &grp), PINMEM_ERR_ARGUMENT, "on rank 2: flags is 0x7");
    EXPECT_EQ(grp, nullptr);
    EXPECT_FAILS(pinmem_grp_open_mpi(MPI_COMM_NULL, nullptr, &grp), PINMEM_ERR_ARGUMENT, "MPI_COMM_NULL");
}

TEST(Mpi, RanksOfOneNodeSeeEachOthersBytesInPlace) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int) {
        const void *views[kRanks];
        for (int rank = 0; rank < kRanks; rank++) ASSERT_OK(pinmem_grp_obtain_readonly(grp, 8 * rank, 8, &views[rank]));
        Meet();
        *static_cast<double *>(pinmem_grp_localdata(grp)) = 1;
        Meet();
        double live = 0;
        for (int rank = 0; rank < kRanks; rank++) {
            live += *static_cast<const double *>(views[rank]);
            EXPECT_OK(pinmem_grp_release_readonly(grp, views[rank], 8 * rank, 8));
        }
        EXPECT_EQ(live, WithNodes().ranks_per_node);
    });
}

TEST(Mpi, AnOwnerThatWaitsInMpiNeedNotCallTheGroup) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        if (me == 3) *Held(grp, 0, 8).doubles() = 5;
        MPI_Barrier(MPI_COMM_WORLD);
        EXPECT_EQ(GetDouble(grp, 0), 5);
    });
}

TEST(Mpi, AnOwnerThatOnlyPollsItsOwnBytesStillServesTheOthers) {
    if (OneNode()) GTEST_SKIP();
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        if (me == 3) *Held(grp, 0, 8).doubles() = 5;
        while (me == 0 && GetDouble(grp, 0) != 5) std::this_thread::yield();
        Meet();
        EXPECT_EQ(GetDouble(grp, 0), 5);
    });
}

TEST(Mpi, AThreadThatMpiDoesNotAllowIsToldWhatToAskFor) {
    if (ThreadsAllowed()) GTEST_SKIP();
    OnRanksWith(8, {}, [](pinmem_grp *grp, int) {
        std::thread([&] {
            double value;
            EXPECT_FAILS(pinmem_grp_get(grp, 0, 8, &value), PINMEM_ERR_UNSUPPORTED, "MPI_THREAD_SERIALIZED");
            EXPECT_FAILS(pinmem_grp_close(grp), PINMEM_ERR_UNSUPPORTED, "MPI_THREAD_SERIALIZED");
        }).join();
    });
}

TEST(Mpi, ALoggedSumThatMeetsLaterDamageFailsTheFirstSyncThatCompletes) {
    if (OneNode() || !ThreadsAllowed()) GTEST_SKIP();
    OnRanksWith(16, {}, [](pinmem_grp *grp, int me) {
        void *data;
        const double one = 1;
        for (int at = 0; me == 3 && at < 2; at++) EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, at, 1));
        Meet();
        if (me == 0) std::thread([&] { EXPECT_OK(pinmem_grp_obtain_readwrite(grp, 0, 8, &data)); }).join();
        Meet();
        EXPECT_FAILS(me == 2 ? pinmem_grp_counter_reset(grp) : pinmem_grp_sync(grp), PINMEM_ERR_ARGUMENT, "");
        EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_DAMAGED, "on rank 3: a sum into bytes [0, 8) was dropped");
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(GetDouble(grp, 8), 1);
    });
}

TEST(Mpi, SumsAreLoggedAgainOnceAllDamageIsCleared) {
    if (OneNode() || !ThreadsAllowed()) GTEST_SKIP();
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        void *data;
        if (me == 0) {
            std::thread([&] { EXPECT_OK(pinmem_grp_obtain_readwrite(grp, 0, 8, &data)); }).join();
            EXPECT_OK(pinmem_grp_clear_damage(grp, 0, 8));
        }
        Meet();
        for (int i = 0; i < 2; i++) EXPECT_OK(pinmem_grp_sync(grp));
        const double one = 1;
        if (me == 3) EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, 0, 1));
        Meet();
        if (me == 0) EXPECT_EQ(GetDouble(grp, 0), 0);
    });
}

// A print is a look at the caller's board that can be interrupted. It has passed rank 0's slot, where the rest of the
// damage goes, when it comes to rank 2's, and the damage is further on, in rank 3's.
TEST(Mpi, DamageThatMovesToAnotherSlotDuringALookIsStillSeen) {
    if (OneNode() || !ThreadsAllowed()) GTEST_SKIP();
    OnRanksWith(24, {}, [](pinmem_grp *grp, int me) {
        void *data;
        std::deque<Held> held;
        if (me == 3) std::thread([&] { EXPECT_OK(pinmem_grp_obtain_readwrite(grp, 0, 16, &data)); }).join();
        if (me == 2) held.emplace_back(grp, 16, 8);
        Meet();
        if (me == 0) {
            std::pair<pinmem_grp *, std::string> stream = {grp, ""};
            cookie_io_functions_t calls = {};
            calls.write = [](void *cookie, const char *text, size_t size) {
                auto &[group, printed] = *static_cast<decltype(stream) *>(cookie);
                printed.append(text, size);
                if (printed.contains("held by rank 2")) EXPECT_OK(pinmem_grp_clear_damage(group, 0, 8));
                return static_cast<ssize_t>(size);
            };
            FILE *out = fopencookie(&stream, "w", calls);
            setvbuf(out, nullptr, _IONBF, 0);
            EXPECT_OK(pinmem_grp_print(grp, out));
            std::fclose(out);
            EXPECT_NE(stream.second.find("[8, 16) damaged"), std::string::npos) << stream.second;
        }
        Meet();
    });
}

TEST(Mpi, AFailureOfMpiOnOneRankFailsEveryRanksCollectivesButTheClose) {
    if (OneNode()) GTEST_SKIP();
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        const void *data;
        if (me == 3) {
            const double one = 1;
            EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, 0, 1));
            fail_next_put = true;
        }
        for (int again = 0; again < 2; again++)
            EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_BACKEND, "on rank 3: MPI_Put failed");
        EXPECT_FAILS(pinmem_grp_counter_reset(grp), PINMEM_ERR_BACKEND, "on rank 3");
        EXPECT_FAILS(pinmem_grp_set_localsize(grp, 16), PINMEM_ERR_BACKEND, "on rank 3");
        if (me == 3) EXPECT_FAILS(pinmem_grp_obtain_readonly(grp, 0, 8, &data), PINMEM_ERR_BACKEND, "cannot go on");
    });
}

TEST(Mpi, AWindowThatOneRankCannotHaveFailsAll) {
    if (OneNode()) GTEST_SKIP();
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        fail_next_window = me == 1;
        EXPECT_FAILS(pinmem_grp_set_localsize(grp, 16), PINMEM_ERR_BACKEND, "on rank 1: MPI_Win_create failed");
        EXPECT_EQ(pinmem_grp_totalsize(grp), 32U);
        if (me != 1) MPI_Win_unlock_all(last_window);
        MPI_Win_free(&last_window);
    });
}

TEST(Mpi, CatchupAloneServesTheOthers) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        if (me == 3) *Held(grp, 0, 8).doubles() = 5;
        auto *mine = static_cast<volatile double *>(pinmem_grp_localdata(grp));
        for (; me == 0 && *mine != 5; std::this_thread::yield()) ASSERT_OK(pinmem_grp_catchup(grp));
    });
}

TEST(Staging, IsPinnedAndBoundedAndPinsNothingOnceWarm) {
    if (OneNode()) GTEST_SKIP();
    constexpr size_t kBytes = 600 << 10;
    pinmem_grp_options options = {};
    options.flags = PINMEM_GRP_PIN;
    options.staging_bytes = 1 << 20;
    OnRanksWith(kBytes, options, [](pinmem_grp *grp, int me) {
        const uint64_t at = pinmem_grp_offset(grp, 3 - me);
        uint64_t pin_calls = 0;
        for (int round = 0; round < 3; round++) {
            const void *copy, *second;
            pinmem_block_info block;
            pinmem_stats stats;
            ASSERT_OK(pinmem_grp_obtain_readonly(grp, at, kBytes, &copy));
            ASSERT_OK(pinmem_query(copy, &block));
            EXPECT_FAILS(pinmem_grp_obtain_readonly(grp, at, kBytes, &second), PINMEM_ERR_LIMIT,
                         "staging_bytes is 1 MiB");
            EXPECT_OK(pinmem_grp_release_readonly(grp, copy, at, kBytes));
            ASSERT_OK(pinmem_pool_stats(block.pool, &stats));
            EXPECT_EQ(stats.live_blocks, 0U);
            if (round == 0) pin_calls = stats.pin_calls;
            EXPECT_EQ(stats.pin_calls, pin_calls);
        }
    });
}

// It ends the job, so tools/mpi-check runs it alone. The owner makes no progress meanwhile.
TEST(Mpi, DISABLED_ARankThatExitsHoldingARangeEndsTheJob) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        void *data;
        if (me == 3) ASSERT_OK(pinmem_grp_obtain_readwrite(grp, 0, 8, &data));
        Meet();
        if (me != 3) pause();
        Sleep(100);
        std::puts("exits holding a range");
        std::exit(7);
    });
}

void TransferTwoGiB(MPI_Comm pair) {
    constexpr size_t kDoubles = (size_t{1} << 28) + 1000, kBytes = kDoubles * sizeof(double);
    pinmem_grp_options options = {};
    options.ranks_per_node = 1;
    pinmem_grp *grp;
    ASSERT_OK(pinmem_grp_open_mpi(pair, &options, &grp));
    const int me = pinmem_grp_me(grp);
    ASSERT_OK(pinmem_grp_set_localsize(grp, me == 0 ? kBytes : 0));
    if (me == 1) {
        void *data;
        ASSERT_OK(pinmem_grp_obtain_writeonly(grp, 0, kBytes, &data));
        auto *doubles = static_cast<double *>(data);
        for (size_t i = 0; i < kDoubles; i += 999) doubles[i] = static_cast<double>(i);
        EXPECT_OK(pinmem_grp_put(grp, 0, kBytes, data));
        EXPECT_OK(pinmem_grp_sum_reduction(grp, doubles, 0, kDoubles));
        EXPECT_OK(pinmem_grp_get(grp, 0, kBytes, data));
        EXPECT_OK(pinmem_grp_release_writeonly(grp, data, 0, kBytes));
    }
    EXPECT_OK(pinmem_grp_sync(grp));
    const auto *mine = static_cast<double *>(pinmem_grp_localdata(grp));
    size_t wrong = 0;
    for (size_t i = 0; me == 0 && i < kDoubles; i += 999) wrong += mine[i] != 2. * static_cast<double>(i);
    EXPECT_EQ(wrong, 0U);
    EXPECT_OK(pinmem_grp_close(grp));
}

// It needs 5 GiB of memory and some seconds, so tools/mpi-check asks for it once for each MPI. The ranks in between
// sleep, which leaves the cores to the two that work.
TEST(Mpi, DISABLED_ATransferMayPassTwoGiB) {
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, WorldRank() % 3 == 0, 0, &pair);
    if (WorldRank() % 3 == 0) TransferTwoGiB(pair);
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) Sleep(10);
    MPI_Comm_free(&pair);
}

}  // namespace
