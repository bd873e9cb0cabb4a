/* Waiting for another rank: spin, then yield, then sleep on a futex in naps short enough to notice a death. */
#ifndef PINM_GRP_WAIT_H
#define PINM_GRP_WAIT_H

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/os/clock.h"

#define PINM_WAIT_FOREVER UINT64_MAX
#define PINM_WAIT_SHORT_NAP_NS UINT64_C(50000)
#define PINM_WAIT_NAP_NS (20 * PINM_NS_PER_MS)

/* How long a thread may wait, and what it has to keep going meanwhile. */
struct pinm_patience {
    unsigned timeout_ms;          /* 0 is for ever */
    void (*progress)(void *link); /* NULL without MPI */
    void *link;
};

static inline uint64_t pinm_wait_deadline(uint64_t now, unsigned timeout_ms) {
    return timeout_ms ? now + timeout_ms * PINM_NS_PER_MS : PINM_WAIT_FOREVER;
}

static inline void pinm_wait_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline void pinm_wait_yield(const struct pinm_patience *patience) {
    if (patience->progress) patience->progress(patience->link);
    sched_yield();
}

/* Sleeps while the bell reads `seen`, for `nap` nanoseconds at most, and not past the deadline. */
static inline void pinm_wait_nap(const struct pinm_patience *patience, _Atomic uint32_t *bell, uint32_t seen,
                                 uint64_t nap, uint64_t deadline) {
    uint64_t now = pinm_clock_ns();
    if (patience->progress) {
        patience->progress(patience->link);
        nap = PINM_WAIT_SHORT_NAP_NS;
    }
    if (deadline <= now) return;
    struct timespec span = pinm_clock_timespec(deadline - now < nap ? deadline - now : nap);
    syscall(SYS_futex, bell, FUTEX_WAIT, seen, &span, NULL, 0);
}

static inline void pinm_wait_ring(_Atomic uint32_t *bell) {
    atomic_fetch_add(bell, 1);
    syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

#endif
