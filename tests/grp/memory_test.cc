// The conformance suite: sizes, collectives, and the calls that move bytes.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "tests/grp/ranks.h"

static int next_reservation_ms;

extern "C" int fallocate(int fd, int mode, off_t offset, off_t length) {
    if (next_reservation_ms) Sleep(std::exchange(next_reservation_ms, 0));
    return static_cast<int>(syscall(SYS_fallocate, fd, mode, offset, length));
}

namespace {

constexpr size_t kUneven[kRanks] = {5003, 0, 70001, 13};

unsigned char Pattern(uint64_t offset) {
    return static_cast<unsigned char>(offset * 7 + offset / 251);
}

bool HasPattern(const void *data, uint64_t offset, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (static_cast<const unsigned char *>(data)[i] != Pattern(offset + i)) return false;
    }
    return true;
}

void FillUneven(pinmem_grp *grp) {
    const int me = pinmem_grp_me(grp);
    ASSERT_OK(pinmem_grp_set_localsize(grp, kUneven[me]));
    auto *mine = static_cast<unsigned char *>(pinmem_grp_localdata(grp));
    for (size_t i = 0; i < kUneven[me]; i++) mine[i] = Pattern(pinmem_grp_offset(grp, me) + i);
    ASSERT_OK(pinmem_grp_sync(grp));
}

TEST(Memory, OffsetsRunThroughUnevenAndEmptyRanks) {
    OnRanks([](pinmem_grp *grp) {
        const int me = pinmem_grp_me(grp);
        EXPECT_EQ(pinmem_grp_n(grp), kRanks);
        EXPECT_EQ(pinmem_grp_totalsize(grp), 0U);
        FillUneven(grp);
        EXPECT_EQ(pinmem_grp_localsize(grp), kUneven[me]);
        EXPECT_EQ(pinmem_grp_localdata(grp) == nullptr, me == 1);
        EXPECT_EQ(pinmem_grp_totalsize(grp), 75017U);
        EXPECT_EQ(pinmem_grp_offset(grp, 2), 5003U);
        EXPECT_EQ(pinmem_grp_offset(grp, kRanks), 75017U);
        EXPECT_EQ(pinmem_grp_size(grp, 3), 13U);
        EXPECT_EQ(pinmem_grp_size(grp, kRanks), 0U);
        const std::vector<int> owners = {pinmem_grp_owner(grp, 5002), pinmem_grp_owner(grp, 5003),
                                         pinmem_grp_owner(grp, 75016), pinmem_grp_owner(grp, 75017)};
        EXPECT_EQ(owners, (std::vector<int>{0, 2, 3, -1}));
        EXPECT_NE(Printed(grp).find("rank 2 has bytes [5003, 75004)"), std::string::npos);
    });
}

TEST(Memory, AnyRangeReadsTheSameByEveryCall) {
    OnRanks([](pinmem_grp *grp) {
        FillUneven(grp);
        const std::pair<uint64_t, size_t> ranges[] = {{0, 75017}, {5002, 2}, {75003, 14}, {6000, 33333}, {75017, 0}};
        for (auto [offset, size] : ranges) {
            const void *seen;
            ASSERT_OK(pinmem_grp_obtain_readonly(grp, offset, size, &seen));
            EXPECT_TRUE(seen && HasPattern(seen, offset, size)) << offset;
            EXPECT_OK(pinmem_grp_release_readonly(grp, seen, offset, size));
            std::vector<char> copy(size);
            EXPECT_OK(pinmem_grp_get(grp, offset, size, copy.data()));
            EXPECT_TRUE(HasPattern(copy.data(), offset, size)) << offset;
            Meet();
            if (pinmem_grp_me(grp) == 1) EXPECT_TRUE(HasPattern(Held(grp, offset, size).doubles(), offset, size));
            Meet();
        }
    });
}

TEST(Memory, AnObtainOfTheCallersOwnBytesIsNoCopy) {
    OnRanksWith(100, {}, [](pinmem_grp *grp, int me) {
        EXPECT_EQ(Held(grp, pinmem_grp_offset(grp, me), 100).doubles(), pinmem_grp_localdata(grp));
        if (!OneNode()) return;
        EXPECT_EQ(reinterpret_cast<char *>(Held(grp, 0, 400).doubles()) + 100 * me, pinmem_grp_localdata(grp));
    });
}

TEST(Memory, WriteonlyAndPutChangeOnlyTheBytesThatAreWritten) {
    OnRanks([](pinmem_grp *grp) {
        FillUneven(grp);
        if (pinmem_grp_me(grp) == 1) {
            void *data;
            ASSERT_OK(pinmem_grp_obtain_writeonly(grp, 5000, 10, &data));
            std::memcpy(static_cast<char *>(data) + 2, "abc", 3);
            EXPECT_OK(pinmem_grp_release_writeonly(grp, data, 5000, 10));
            EXPECT_OK(pinmem_grp_put(grp, 75002, 4, "wxyz"));
        }
        EXPECT_OK(pinmem_grp_sync(grp));
        std::string all(75017, 0), wanted = all;
        for (size_t i = 0; i < wanted.size(); i++) wanted[i] = static_cast<char>(Pattern(i));
        EXPECT_OK(pinmem_grp_get(grp, 0, all.size(), all.data()));
        EXPECT_TRUE(all == wanted.replace(5002, 3, "abc").replace(75002, 4, "wxyz"));
    });
}

TEST(Memory, EachNewSizeGivesZeroes) {
    OnRanks([](pinmem_grp *grp) {
        for (size_t bytes : {40000, 8, 0, 90000, 40000}) {
            ASSERT_OK(pinmem_grp_set_localsize(grp, bytes));
            auto *mine = static_cast<char *>(pinmem_grp_localdata(grp));
            EXPECT_EQ(std::count(mine, mine + bytes, 0), static_cast<long>(bytes));
            std::fill_n(mine, bytes, 1);
            EXPECT_OK(pinmem_grp_sync(grp));
            const double one = 1;
            if (bytes) EXPECT_OK(pinmem_grp_sum_reduction_on_node(grp, &one, 0, 1, 3 - pinmem_grp_me(grp)));
        }
    });
}

TEST(Memory, ASizeThatOneRankCannotHaveFailsAllAndChangesNothing) {
    OnRanks([](pinmem_grp *grp) {
        FillUneven(grp);
        const bool greedy = pinmem_grp_me(grp) == 2;
        EXPECT_FAILS(pinmem_grp_set_localsize(grp, greedy ? size_t{1} << 50 : 8), PINMEM_ERR_NO_MEMORY, "is available");
        EXPECT_FAILS(pinmem_grp_set_localsize(grp, greedy ? SIZE_MAX : 8), PINMEM_ERR_NO_MEMORY,
                     "rank 2 asks for 16 EiB");
        char bytes[20];
        EXPECT_OK(pinmem_grp_get(grp, 74990, sizeof bytes, bytes));
        EXPECT_TRUE(HasPattern(bytes, 74990, sizeof bytes));
    });
}

TEST(Memory, AnObtainOnOneRankKeepsAllFromResizing) {
    OnRanksWith(64, {}, [](pinmem_grp *grp, int me) {
        const void *data;
        if (me == 3) ASSERT_OK(pinmem_grp_obtain_readonly(grp, 8, 16, &data));
        EXPECT_FAILS(pinmem_grp_set_localsize(grp, 8), PINMEM_ERR_BUSY, "on rank 3: bytes [8, 24) are still obtained");
        if (me == 3) EXPECT_OK(pinmem_grp_release_readonly(grp, data, 8, 16));
        {
            Held held(grp, 8 * me, 8);
            EXPECT_FAILS(pinmem_grp_set_localsize(grp, 8), PINMEM_ERR_BUSY, "on rank 0");
            EXPECT_FAILS(pinmem_grp_close(grp), PINMEM_ERR_BUSY, "before pinmem_grp_close");
        }
        EXPECT_OK(pinmem_grp_set_localsize(grp, 8));
    });
}

TEST(Collectives, DifferentOnesFailOnEveryRank) {
    OnRanks([](pinmem_grp *grp) {
        EXPECT_FAILS(pinmem_grp_me(grp) == 2 ? pinmem_grp_counter_reset(grp) : pinmem_grp_sync(grp),
                     PINMEM_ERR_ARGUMENT, "different collective");
        EXPECT_OK(pinmem_grp_sync(grp));
    });
}

TEST(Collectives, ATimeoutFailsTheLatecomerTooAndTheNextOneWorks) {
    OnRanks(Impatient(300), [](pinmem_grp *grp) {
        const bool late = pinmem_grp_me(grp) == 1;
        if (late) Meet();
        EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_TIMEOUT, "wait_timeout_ms");
        if (!late) Meet();
        Meet();
        EXPECT_OK(pinmem_grp_sync(grp));
    });
}

TEST(Collectives, ARankWhosePagesTakeLongDoesNotTimeAResizeOut) {
    OnRanks(Impatient(300), [](pinmem_grp *grp) {
        next_reservation_ms = pinmem_grp_me(grp) == 1 ? 400 : 0;
        Meet();
        EXPECT_OK(pinmem_grp_set_localsize(grp, 1 << 16));
        EXPECT_EQ(next_reservation_ms, 0);
    });
}

TEST(Counter, HandsOutEachNumberOnceAndStartsAgainAfterAReset) {
    static constexpr int kEach = 10;
    OnRanksWith(kEach * sizeof(double), {}, [](pinmem_grp *grp, int) {
        for (int round = 1; round <= 3; round++) {
            for (int i = 0; i < kEach; i++) {
                uint64_t ticket;
                const double one = 1;
                ASSERT_OK(pinmem_grp_counter_next(grp, &ticket));
                EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, ticket, 1));
            }
            EXPECT_OK(pinmem_grp_sync(grp));
            auto *mine = static_cast<double *>(pinmem_grp_localdata(grp));
            EXPECT_EQ(std::count(mine, mine + kEach, round), kEach);
            EXPECT_OK(pinmem_grp_counter_reset(grp));
        }
    });
}

// Every rank can work out what all have added, since the seeds are their numbers.
void CheckRandomSums(size_t doubles_each, int sums, size_t longest, bool within_ranks) {
    OnRanksWith(doubles_each * sizeof(double), {}, [&](pinmem_grp *grp, int me) {
        std::vector<double> model(kRanks * doubles_each), terms(longest + 16);
        std::iota(terms.begin(), terms.end(), 1);
        for (int rank = 0; rank < kRanks; rank++) {
            std::mt19937_64 random(rank);
            for (int i = 0; i < sums; i++) {
                const size_t count = 1 + random() % longest, skip = random() % 16,
                             node = within_ranks ? random() % kRanks : 0;
                const size_t at = random() % ((within_ranks ? doubles_each : model.size()) - count + 1);
                for (size_t k = 0; k < count; k++) model[node * doubles_each + at + k] += terms[skip + k];
                if (rank != me) continue;
                ASSERT_OK(within_ranks
                              ? pinmem_grp_sum_reduction_on_node(grp, &terms[skip], at, count, static_cast<int>(node))
                              : pinmem_grp_sum_reduction(grp, &terms[skip], at, count));
            }
        }
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(std::memcmp(pinmem_grp_localdata(grp), &model[me * doubles_each], doubles_each * sizeof(double)), 0);
    });
}

TEST(Sums, ThatRepeatAndOverlapAllArrive) {
    CheckRandomSums(40, 300, 6, true);
}

TEST(Sums, ThatAreManyAndScatteredAllArrive) {
    CheckRandomSums(200000, 30000, 2, true);
}

TEST(Sums, ThatOverlapAcrossBatchesAllArrive) {
    CheckRandomSums(200000, 150, 32768, true);
}

TEST(Sums, ThatAreLargeAllArrive) {
    CheckRandomSums(200000, 24, 190000, true);
}

TEST(Sums, ThatSpanRanksAllArrive) {
    CheckRandomSums(1000, 6, 3500, false);
}

TEST(Sums, AreSeenByTheirOwnRankAtOnce) {
    OnRanksWith(64, {}, [](pinmem_grp *grp, int me) {
        const uint64_t offset = 64 * (3 - me) + 8;
        const double one = 1, ten = 10;
        const void *seen;
        EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, offset / 8, 1));
        EXPECT_EQ(GetDouble(grp, offset), 1);
        EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, offset / 8, 1));
        EXPECT_EQ(*Held(grp, offset, 8).doubles(), 2);
        EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, offset / 8, 1));
        ASSERT_OK(pinmem_grp_obtain_readonly(grp, offset, 8, &seen));
        EXPECT_EQ(*static_cast<const double *>(seen), 3);
        EXPECT_OK(pinmem_grp_release_readonly(grp, seen, offset, 8));
        EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, offset / 8, 1));
        EXPECT_OK(pinmem_grp_put(grp, offset, 8, &ten));
        EXPECT_OK(pinmem_grp_sum_reduction_on_node(grp, &one, 0, 1, -1));
        EXPECT_OK(pinmem_grp_sync(grp));
        EXPECT_EQ(GetDouble(grp, offset), 10);
        EXPECT_EQ(GetDouble(grp, 64 * me), 1);
    });
}

TEST(BadInput, ARangeOutsideTheGroupIsRefused) {
    OnRanks([](pinmem_grp *grp) {
        double buffer[4] = {};
        void *data = buffer;
        EXPECT_FAILS(pinmem_grp_get(grp, 0, 8, buffer), PINMEM_ERR_RANGE, "call pinmem_grp_set_localsize first");
        ASSERT_OK(pinmem_grp_set_localsize(grp, 16));
        EXPECT_EQ(GetDouble(grp, 0), 0);
        const std::pair<uint64_t, size_t> ranges[] = {{57, 8}, {65, 0}, {8, SIZE_MAX}, {UINT64_MAX, 2}};
        for (auto [offset, size] : ranges) {
            EXPECT_FAILS(pinmem_grp_get(grp, offset, size, buffer), PINMEM_ERR_RANGE, "which has 64");
            EXPECT_FAILS(pinmem_grp_put(grp, offset, size, buffer), PINMEM_ERR_RANGE, "outside");
            EXPECT_FAILS(pinmem_grp_obtain_readwrite(grp, offset, size, &data), PINMEM_ERR_RANGE, "outside");
            EXPECT_FAILS(pinmem_grp_obtain_writeonly(grp, offset, size, &data), PINMEM_ERR_RANGE, "outside");
            EXPECT_FAILS(pinmem_grp_clear_damage(grp, offset, size), PINMEM_ERR_RANGE, "outside");
            EXPECT_EQ(data, nullptr);
        }
        EXPECT_FAILS(pinmem_grp_sum_reduction(grp, buffer, 7, 2), PINMEM_ERR_RANGE, "counts in doubles");
        EXPECT_FAILS(pinmem_grp_sum_reduction(grp, buffer, uint64_t{1} << 61, 1), PINMEM_ERR_RANGE,
                     "outside the group");
        EXPECT_FAILS(pinmem_grp_sum_reduction(grp, buffer, 0, (size_t{1} << 61) + 1), PINMEM_ERR_RANGE, "outside");
        EXPECT_FAILS(pinmem_grp_sum_reduction_on_node(grp, buffer, 1, 2, 0), PINMEM_ERR_RANGE, "outside rank 0");
        EXPECT_FAILS(pinmem_grp_sum_reduction_on_node(grp, buffer, 0, 1, kRanks), PINMEM_ERR_RANGE, "from 0 to 3");
        EXPECT_FAILS(pinmem_grp_sum_reduction_on_node(grp, buffer, 0, 1, -2), PINMEM_ERR_RANGE, "from 0 to 3");
    });
}

TEST(BadInput, ASumNeedsWholeDoublesOnEveryRank) {
    OnRanks([](pinmem_grp *grp) {
        ASSERT_OK(pinmem_grp_set_localsize(grp, pinmem_grp_me(grp) == 2 ? 12 : 16));
        const double one = 1;
        EXPECT_FAILS(pinmem_grp_sum_reduction(grp, &one, 0, 1), PINMEM_ERR_ARGUMENT, "rank 2 has 12 bytes");
    });
}

TEST(BadInput, NullPointersAreRefused) {
    OnRanksWith(16, {}, [](pinmem_grp *grp, int) {
        EXPECT_EQ(GetDouble(grp, 0), 0);
        double one = 1;
        EXPECT_FAILS(pinmem_grp_get(grp, 0, 8, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
        EXPECT_FAILS(pinmem_grp_put(grp, 0, 8, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
        EXPECT_FAILS(pinmem_grp_sum_reduction(grp, nullptr, 0, 1), PINMEM_ERR_ARGUMENT, "NULL");
        EXPECT_FAILS(pinmem_grp_obtain_readwrite(grp, 0, 8, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
        EXPECT_FAILS(pinmem_grp_counter_next(grp, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
        EXPECT_FAILS(pinmem_grp_print(grp, nullptr), PINMEM_ERR_ARGUMENT, "NULL");
        EXPECT_FAILS(pinmem_grp_get(nullptr, 0, 8, &one), PINMEM_ERR_ARGUMENT, "grp is NULL");
        EXPECT_FAILS(pinmem_grp_sum_reduction(nullptr, &one, 0, 1), PINMEM_ERR_ARGUMENT, "grp is NULL");
        EXPECT_FAILS(pinmem_grp_release_readwrite(nullptr, &one, 0, 8), PINMEM_ERR_ARGUMENT, "grp is NULL");
        EXPECT_FAILS(pinmem_grp_sync(nullptr), PINMEM_ERR_ARGUMENT, "grp is NULL");
        EXPECT_EQ(pinmem_grp_localdata(nullptr), nullptr);
    });
}

TEST(BadInput, AReleaseMustMatchItsObtain) {
    OnRanksWith(64, {}, [](pinmem_grp *grp, int me) {
        const uint64_t at = 64 * (3 - me);
        void *data;
        ASSERT_OK(pinmem_grp_obtain_writeonly(grp, at, 16, &data));
        EXPECT_FAILS(pinmem_grp_release_readonly(grp, data, at, 16), PINMEM_ERR_ARGUMENT,
                     "no pinmem_grp_obtain_readonly");
        EXPECT_FAILS(pinmem_grp_release_readwrite(grp, data, at, 16), PINMEM_ERR_ARGUMENT, "matches no");
        EXPECT_FAILS(pinmem_grp_release_writeonly(grp, data, at, 8), PINMEM_ERR_ARGUMENT, "matches no");
        EXPECT_OK(pinmem_grp_release_writeonly(grp, data, at, 16));
        EXPECT_FAILS(pinmem_grp_release_writeonly(grp, data, at, 16), PINMEM_ERR_ARGUMENT, "matches no");

        ASSERT_OK(pinmem_grp_obtain_readwrite(grp, at, 16, &data));
        EXPECT_FAILS(pinmem_grp_release_readwrite(grp, data, at, 8), PINMEM_ERR_ARGUMENT, "matches no");
        EXPECT_FAILS(pinmem_grp_release_readwrite(grp, &data, at, 16), PINMEM_ERR_ARGUMENT, "matches no");
        if (ThreadsAllowed()) {
            std::thread([&] {
                EXPECT_FAILS(pinmem_grp_release_readwrite(grp, data, at, 16), PINMEM_ERR_ARGUMENT, "obtain's thread");
            }).join();
        }
        EXPECT_OK(pinmem_grp_release_readwrite(grp, data, at, 16));
        EXPECT_FAILS(pinmem_grp_release_readwrite(grp, data, at, 16), PINMEM_ERR_ARGUMENT, "matches no");
    });
}

}  // namespace
