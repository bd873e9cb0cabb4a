// A group's memory is registered with the runtime. The ranks are threads, each with a mapping of its own.
#include <cstring>
#include <random>
#include <string>
#include <thread>

#include "tests/gpu/pools.h"

namespace {

constexpr size_t kEach = 300 * kKiB + 8;

class Group : public DevicePoolTest {
 protected:
    static void OnTwoRanks(unsigned flags, const std::function<void(pinmem_grp *, int)> &body) {
        const std::string name = std::to_string(std::random_device()());
        auto rank = [&](int me) {
            pinmem_grp_options options = {};
            options.flags = flags;
            pinmem_grp *grp;
            ASSERT_OK(pinmem_grp_open(name.c_str(), me, 2, &options, &grp));
            ASSERT_OK(pinmem_grp_set_localsize(grp, kEach));
            std::memset(pinmem_grp_localdata(grp), 1 + me, kEach);
            EXPECT_OK(pinmem_grp_sync(grp));
            body(grp, me);
            EXPECT_OK(pinmem_grp_close(grp));
        };
        std::thread other(rank, 1);
        rank(0);
        other.join();
    }
};

TEST_F(Group, ARangeThatSpansRanksGoesToTheDeviceInOneCopy) {
    OnTwoRanks(0, [](pinmem_grp *grp, int) {
        const void *data;
        ASSERT_OK(pinmem_grp_obtain_readonly(grp, 3, 2 * kEach - 3, &data));
        EXPECT_TRUE(IsPinned(data));
        Stream stream;
        DeviceBuffer buffer(2 * kEach - 3);
        EXPECT_GPU(buffer.Upload(data, stream));
        EXPECT_OK(pinmem_record_stream(data, stream));
        EXPECT_OK(pinmem_grp_release_readonly(grp, data, 3, 2 * kEach - 3));
        EXPECT_EQ(buffer.Count(1, stream), kEach - 3);
        EXPECT_EQ(buffer.Count(2, stream), kEach);
    });
}

TEST_F(Group, OldMemoryLastsUntilEveryRanksCopiesFromItAreDone) {
    OnTwoRanks(0, [](pinmem_grp *grp, int me) {
        const void *data;
        ASSERT_OK(pinmem_grp_obtain_readonly(grp, (1 - me) * kEach, kEach, &data));
        Stream stream;
        DeviceBuffer buffer(kEach);
        EXPECT_GPU(buffer.Upload(data, stream));
        EXPECT_OK(pinmem_grp_release_readonly(grp, data, (1 - me) * kEach, kEach));
        ASSERT_OK(pinmem_grp_set_localsize(grp, 8));
        EXPECT_EQ(buffer.Count(2 - me, stream), kEach);
        EXPECT_TRUE(IsPinned(pinmem_grp_localdata(grp)));
    });
}

TEST_F(Group, IsNotRegisteredWhenAskedNotToBe) {
    OnTwoRanks(PINMEM_GRP_NO_PIN, [](pinmem_grp *grp, int) { EXPECT_FALSE(IsPinned(pinmem_grp_localdata(grp))); });
}

// Each rank registers the whole node's memory, so the second finds the limit half used.
TEST_F(Group, PastTheLimitEveryRankFailsAndKeepsItsMemory) {
    EXPECT_EXIT(
        {
            setenv("PINMEM_LIMIT", "4M", 1);
            OnTwoRanks(0, [](pinmem_grp *grp, int me) {
                EXPECT_FAILS(pinmem_grp_set_localsize(grp, kMiB), PINMEM_ERR_LIMIT, "PINMEM_GRP_NO_PIN");
                EXPECT_TRUE(IsPinned(pinmem_grp_localdata(grp)));
                EXPECT_EQ(*static_cast<char *>(pinmem_grp_localdata(grp)), 1 + me);
            });
            std::exit(HasFailure());
        },
        testing::ExitedWithCode(0), "");
}

}  // namespace
