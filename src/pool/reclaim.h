/* Unpinning chunks that hold no block. The calls take the locks that they need, and a NULL pool is every pool. */
#ifndef PINM_POOL_RECLAIM_H
#define PINM_POOL_RECLAIM_H

#include "src/pool/budget.h"

struct pinm_reclaim {
    size_t bytes;      /* stop once this many are chosen */
    size_t keep_bytes; /* or once a pool would have no more than this pinned */
    uint32_t idle_for; /* seconds */
    bool reserves;     /* take reserves too, after the rest */
};

/* Returns the backend's code. *chosen, which may be NULL, gets the usable bytes of the chunks. */
int pinm_reclaim(struct pinmem_pool *pool, struct pinm_reclaim how, size_t *chosen);

/* Brings back to the arenas the finished frees, and the blocks in the quarantine and in every thread's cache. */
void pinm_reclaim_blocks(struct pinmem_pool *pool);

/* One call's. Zero it first. */
struct pinm_retries {
    bool polling; /* set by a caller that will ask again later, and must not wait now */
    int count;
    struct pinm_budget_mark seen;
};

/* After a shortage, unpins every pool's idle chunks, and says whether to try again. Before it says no it waits for what
 * other threads are pinning and unpinning. */
bool pinm_reclaim_for_retry(struct pinm_retries *retries, struct pinm_obstacle obstacle);

/* The bytes charged for the pool's idle chunks. Needs pinm_pools.lock. */
size_t pinm_reclaim_idle_bytes(struct pinmem_pool *pool, bool reserves);

extern __attribute__((visibility("hidden"))) _Atomic uint32_t pinm_swept_at;
void pinm_sweep_now(uint32_t now);

/* Once a second at most, unpins what has lain idle for some seconds. */
static inline void pinm_sweep(uint32_t now) {
    if (PINM_UNLIKELY(PINM_LOAD(pinm_swept_at) != now)) pinm_sweep_now(now);
}

#endif
