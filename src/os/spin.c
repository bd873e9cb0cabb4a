#include "src/os/spin.h"

#include <sched.h>
#include <time.h>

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
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        return;
    }
    ++*round;
}

void pinm_spin_sleep(unsigned *round) {
    nanosleep(&(struct timespec){.tv_nsec = 16000L << *round}, NULL);
    if (*round < 6) ++*round;
}

void pinm_spin_lock_slow(struct pinm_spin *lock) {
    unsigned round = 0;
    do {
        pinm_spin_wait(&round);
    } while (atomic_load_explicit(&lock->held, memory_order_relaxed) || !pinm_spin_try(lock));
}
