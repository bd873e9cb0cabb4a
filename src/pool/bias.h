/* A lock that can be biased to one thread, which then works under it with no atomic read-modify-write and no fence.
 * Those are most of what an allocation would otherwise cost.
 *
 * The thread marks its seat as busy and then reads whether the seat still has the bias. Any other thread that takes the
 * lock removes the bias, makes every running thread pass a barrier, and waits for the seat to be left. That takes
 * microseconds, so each time it happens soon after the last, the lock waits twice as long before it is biased again. */
#ifndef PINM_POOL_BIAS_H
#define PINM_POOL_BIAS_H

#include "src/os/spin.h"
#include "src/os/thread_exit.h"
#include "src/pool/extent.h"

enum pinm_busy {
    PINM_AWAY = 0,
    PINM_BRIEFLY = 1, /* may use the bias, and takes no lock */
    PINM_LOCKING = 2, /* may take arenas' locks, and so must not use the bias */
};

/* One thread's. Only that thread stores `busy`. */
struct pinm_seat {
    _Atomic unsigned char busy;
    unsigned uses; /* of the lock without the bias */
    _Atomic(struct pinm_lock *) bias;
    const void *thread;
};

struct pinm_lock {
    /* Others read this with no lock, so it is kept off the cache line that locking writes to. */
    _Atomic(struct pinm_seat *) favoured;
    _Atomic unsigned patience; /* how many uses earn the bias */
    uint64_t biased_ns;
    _Alignas(64) struct pinm_spin spin;
};

/* Its address names the thread. */
extern __attribute__((visibility("hidden"))) PINM_THREAD_LOCAL char pinm_seat_thread;

void pinm_lock_init(struct pinm_lock *lock);

/* Release: pairs with the acquire of a thread that waits for the seat. */
static inline void pinm_seat_mark(struct pinm_seat *seat, enum pinm_busy busy) {
    atomic_store_explicit(&seat->busy, (unsigned char)busy, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

/* Whether a seat that is marked PINM_BRIEFLY holds the lock. */
static inline bool pinm_seat_holds(struct pinm_seat *seat, const struct pinm_lock *lock) {
    return PINM_LOAD(seat->bias) == lock;
}

/* Sequentially consistent, like the store in pinm_lock_bias: see pinm_block_claim. */
static inline bool pinm_lock_is_biased(struct pinm_lock *lock) {
    return atomic_load(&lock->favoured);
}

/* Takes the bias from whoever has it. Needs the lock. */
void pinm_lock_unbias(struct pinm_lock *lock);

static inline void pinm_lock(struct pinm_lock *lock) {
    pinm_spin_lock(&lock->spin);
    struct pinm_seat *favoured = PINM_LOAD(lock->favoured);
    if (favoured && PINM_UNLIKELY(favoured->thread != &pinm_seat_thread)) pinm_lock_unbias(lock);
}

static inline void pinm_unlock(struct pinm_lock *lock) {
    pinm_spin_unlock(&lock->spin);
}

/* Takes the lock, and gives the bias to this thread's seat. */
void pinm_lock_bias(struct pinm_lock *lock, struct pinm_seat *seat);

/* Counts a use that the bias would have made cheaper. */
static inline void pinm_lock_count_use(struct pinm_lock *lock, struct pinm_seat *seat) {
    if (PINM_UNLIKELY(++seat->uses >= PINM_LOAD(lock->patience))) pinm_lock_bias(lock, seat);
}

#endif
