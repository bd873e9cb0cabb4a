#include "src/os/spin.h"

#include <sched.h>
#include <time.h>

#include "src/os/cancel.h"

static void spin_nap(long ns) {
    int cancel_state = pinm_cancel_disable();
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
    pinm_cancel_restore(cancel_state);
}

void pinm_spin_wait(unsigned *round) {
    enum { PAUSE_ROUNDS = 8, YIELD_ROUNDS = 32 };
    if (*round < PAUSE_ROUNDS) {
        /* Doubling the pause leaves the lock's cache line with its holder, who is likely to want it again. */
        for (unsigned pauses = 2U << *round; pauses; pauses--) {
#if defined(__x86_64__)
            __builtin_ia32_pause();
#elif defined(__aarch64__)
            __asm__ volatile("isb");
#endif
        }
    } else if (*round < YIELD_ROUNDS) {
        sched_yield();
    } else {
        spin_nap(50000);
        return;
    }
    ++*round;
}

void pinm_spin_sleep(unsigned *round) {
    spin_nap(16000L << *round);
    if (*round < 6) ++*round;
}

void pinm_spin_lock_slow(struct pinm_spin *lock) {
    unsigned round = 0;
    do {
        pinm_spin_wait(&round);
    } while (atomic_load_explicit(&lock->held, memory_order_relaxed) || !pinm_spin_try(lock));
}
