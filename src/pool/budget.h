/* The account of pinned bytes against the limits. Every call needs pinm_pools.lock, and a NULL pool is none.
 *
 * Bytes are charged before the backend pins them and refunded after it unpins them, so the limits hold at every moment.
 * While the backend works the change is in flight. */
#ifndef PINM_POOL_BUDGET_H
#define PINM_POOL_BUDGET_H

#include "src/pool/obstacle.h"

/* How often a call tries again because the account has moved, before it refuses. */
enum { PINM_BUDGET_ROUNDS = 16 };

size_t pinm_budget_charged(void);
size_t pinm_budget_peak(void);

/* What may still be charged. */
size_t pinm_budget_room(const struct pinmem_pool *pool);

/* The limit that `size` more bytes would pass. */
struct pinm_obstacle pinm_budget_check(const struct pinmem_pool *pool, size_t size);

/* Charges the bytes of a pin, and puts it in flight. */
void pinm_budget_begin(struct pinmem_pool *pool, size_t charge);

/* Ends it. `changed` says that it succeeded. */
void pinm_budget_end(struct pinmem_pool *pool, size_t refund, bool changed);

/* Likewise for an unpin, which refunds nothing if it fails. */
void pinm_budget_begin_unpin(struct pinmem_pool *pool);
void pinm_budget_end_unpin(struct pinmem_pool *pool, size_t refund);

/* A moment in the account's history. */
struct pinm_budget_mark {
    uint64_t ended, changes;
};
struct pinm_budget_mark pinm_budget_now(void);

/* Whether something has ended since then that may have removed the obstacle. */
bool pinm_budget_moved(struct pinm_budget_mark since, struct pinm_obstacle obstacle);

/* Lets go of the lock until the next change in flight ends, or the next wake. */
void pinm_budget_wait(void);
void pinm_budget_wake(void);

/* As pinm_budget_moved, but before it says no it waits for what is in flight now. */
bool pinm_budget_settle(struct pinm_budget_mark since, struct pinm_obstacle obstacle);

/* In a forked child, where nothing is pinned. */
void pinm_budget_reset(void);

#endif
