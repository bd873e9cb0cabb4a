/* A lock for sections of tens of nanoseconds. It costs one atomic operation, where a mutex costs two. */
#ifndef PINM_OS_SPIN_H
#define PINM_OS_SPIN_H

#include <stdatomic.h>
#include <stdbool.h>

/* One step of waiting for another thread: a pause at first, then a yield, then a sleep, which lets a thread of lower
 * priority run. *round starts at 0. */
void pinm_spin_wait(unsigned *round);

/* One step of waiting for something that takes microseconds or more: a sleep that doubles up to a millisecond. */
void pinm_spin_sleep(unsigned *round);

struct pinm_spin {
    atomic_bool held;
};

void pinm_spin_lock_slow(struct pinm_spin *lock);

/* Acquire: pairs with the release in pinm_spin_unlock. */
static inline bool pinm_spin_try(struct pinm_spin *lock) {
    return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void pinm_spin_lock(struct pinm_spin *lock) {
    if (__builtin_expect(!pinm_spin_try(lock), false)) pinm_spin_lock_slow(lock);
}

static inline void pinm_spin_unlock(struct pinm_spin *lock) {
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
