// A rank dies inside the lock table while another sleeps on its mutex. The linker routes both calls here.
#include <atomic>
#include <cerrno>

#include "tests/grp/processes.h"
#include "tests/grp/ranks.h"

namespace {

struct Progress {
    std::atomic<bool> victim_holds, survivor_sleeps;
};
Shared<Progress> progress;
bool dies_at_unlock, inherited;

TEST(Inherit, ASleeperTakesOverTheTableAndThreadSanitizerSeesThat) {
    const std::string name = FreshName();
    auto open = [&](int rank) {
        pinmem_grp *grp = nullptr;
        EXPECT_OK(pinmem_grp_open(name.c_str(), rank, 2, nullptr, &grp));
        EXPECT_OK(pinmem_grp_set_localsize(grp, 8));
        return grp;
    };
    Shared<std::atomic<bool>> opened;
    Child victim([&] {
        pinmem_grp *grp = open(1);
        while (!*opened) sched_yield();
        dies_at_unlock = true;
        (void)pinmem_grp_clear_damage(grp, 0, 8);
    });
    pinmem_grp *grp = open(0);
    progress->survivor_sleeps = false;
    *opened = true;
    while (!progress->victim_holds) sched_yield();
    EXPECT_OK(pinmem_grp_clear_damage(grp, 0, 8));
    EXPECT_TRUE(inherited);
    victim.Kill();
    EXPECT_EQ(GetDouble(grp, 0), 0);
    EXPECT_OK(pinmem_grp_close(grp));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" {
int __real_pthread_mutex_unlock(pthread_mutex_t *mutex);
int __real_pthread_mutex_timedlock(pthread_mutex_t *mutex, const timespec *until);

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    if (!dies_at_unlock) return __real_pthread_mutex_unlock(mutex);
    progress->victim_holds = true;
    while (!progress->survivor_sleeps) sched_yield();
    return raise(SIGKILL);
}

int __wrap_pthread_mutex_timedlock(pthread_mutex_t *mutex, const timespec *until) {
    progress->survivor_sleeps = true;
    const int error = __real_pthread_mutex_timedlock(mutex, until);
    inherited = inherited || error == EOWNERDEAD;
    return error;
}
}
// NOLINTEND(bugprone-reserved-identifier)
