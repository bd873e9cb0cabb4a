/* The account of pinned bytes against the limits. Every call needs pinm_pools.lock, and a NULL pool is none.
 *
 * Bytes are charged before the backend pins them and refunded after it unpins them, so the limits hold at every moment.
 * While the backend works the change is in flight. */
#ifndef PINM_POOL_BUDGET_H
#define PINM_POOL_BUDGET_H

#include "src/pool/obstacle.h"

size_t pinm_budget_charged(void);
size_t pinm_budget_peak(void);

/* What may still be charged. */
size_t pinm_budget_room(const struct pinmem_pool *pool);

/* The limit that `size` more bytes would pass. */
struct pinm_obstacle pinm_budget_check(const struct pinmem_pool *pool, size_t size);

/* Charges bytes, none for an unpin, and puts a change in flight. */
void pinm_budget_begin(struct pinmem_pool *pool, size_t charge);

/* Ends it. `changed` says that something was pinned or unpinned. */
void pinm_budget_end(struct pinmem_pool *pool, size_t refund, bool changed);

/* How many changes there have been. */
uint64_t pinm_budget_changes(void);

/* Lets go of the lock until the next change in flight ends, or the next wake. */
void pinm_budget_wait(void);
void pinm_budget_wake(void);

/* Waits for what is in flight now, and says whether there have been changes since `seen` of them. */
bool pinm_budget_settle(uint64_t seen);

/* In a forked child, where nothing is pinned. */
void pinm_budget_reset(void);

#endif
