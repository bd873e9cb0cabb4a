// How requests wait on one node.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <deque>

#include "tests/grp/ranks.h"

static thread_local int yields;

extern "C" int sched_yield() noexcept {
    yields++;
    return static_cast<int>(syscall(SYS_sched_yield));
}

namespace {

TEST(Queue, DoesNotHoldUpAThreadThatWorksBesideIt) {
    OnRanksWith(16, {}, [](pinmem_grp *grp, int me) {
        std::deque<Held> held;
        if (me == 0) held.emplace_back(grp, 0, 8);
        Meet();
        if (me == 1) EXPECT_EQ(GetDouble(grp, 0), 0);
        if (me != 0) return;
        AwaitPrinted(grp, "awaited by rank 1");
        std::thread([&] {
            EXPECT_EQ(GetDouble(grp, 8), 0);
            EXPECT_GT(yields, 0);
            yields = 0;
            for (int i = 0; i < 10; i++) EXPECT_EQ(GetDouble(grp, 8), 0);
            EXPECT_EQ(yields, 0);
        }).join();
    });
}

}  // namespace
