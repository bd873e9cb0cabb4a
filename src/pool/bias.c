#include "src/pool/bias.h"

#include "src/os/barrier.h"
#include "src/os/clock.h"

#define BIAS_LEAST_PATIENCE 256U
#define BIAS_MOST_PATIENCE (1U << 22)
#define BIAS_WORTHWHILE_NS (100 * PINM_NS_PER_MS)

PINM_THREAD_LOCAL char pinm_seat_thread;

void pinm_lock_init(struct pinm_lock *lock) {
    *lock = (struct pinm_lock){.patience = BIAS_LEAST_PATIENCE};
}

void pinm_lock_unbias(struct pinm_lock *lock) {
    struct pinm_seat *seat = PINM_LOAD(lock->favoured);
    if (!seat) return;
    PINM_STORE(seat->bias, NULL);
    if (seat->thread != &pinm_seat_thread) {
        pinm_barrier_all();
        for (unsigned round = 0; atomic_load_explicit(&seat->busy, memory_order_acquire) == PINM_BRIEFLY;) {
            pinm_spin_wait(&round);
        }
        bool worthwhile = pinm_clock_ns() - lock->biased_ns >= BIAS_WORTHWHILE_NS;
        unsigned doubled = 2 * PINM_LOAD(lock->patience);
        PINM_STORE(lock->patience, worthwhile ? BIAS_LEAST_PATIENCE : PINM_MIN(doubled, BIAS_MOST_PATIENCE));
    }
    /* Pairs with pinm_lock_is_biased, whose caller then sees all that the seat did. */
    atomic_store(&lock->favoured, NULL);
}

void pinm_lock_bias(struct pinm_lock *lock, struct pinm_seat *seat) {
    seat->uses = 0;
    pinm_lock(lock);
    lock->biased_ns = pinm_clock_ns();
    atomic_store(&lock->favoured, seat);
    PINM_STORE(seat->bias, lock);
    pinm_unlock(lock);
}
