#include "src/pool/budget.h"

#include "src/os/cancel.h"

static struct budget {
    pthread_cond_t one_ended;
    size_t charged, peak;
    uint64_t begun, ended, changes;
    size_t unpinning;
} budget = {.one_ended = PTHREAD_COND_INITIALIZER};

size_t pinm_budget_charged(void) {
    return budget.charged;
}

size_t pinm_budget_peak(void) {
    return budget.peak;
}

size_t pinm_budget_room(const struct pinmem_pool *pool) {
    return PINM_MIN(pinm_pools.limit - budget.charged, pool ? pool->limit - pool->charged : SIZE_MAX);
}

struct pinm_obstacle pinm_budget_check(const struct pinmem_pool *pool, size_t size) {
    if (size <= pinm_budget_room(pool)) return PINM_OBSTACLE(PINM_CLEAR);
    if (pool && pool->limit != SIZE_MAX && size > pool->limit - pool->charged) {
        return PINM_OBSTACLE(PINM_POOL_LIMIT, .figure = pool->charged);
    }
    return PINM_OBSTACLE(PINM_PROCESS_LIMIT, .figure = budget.charged);
}

void pinm_budget_begin(struct pinmem_pool *pool, size_t charge) {
    budget.begun++;
    budget.charged += charge;
    if (!pool) return;
    pool->in_flight++;
    pool->charged += charge;
}

void pinm_budget_end(struct pinmem_pool *pool, size_t refund, bool changed) {
    budget.ended++;
    budget.changes += changed;
    budget.charged -= refund;
    if (changed) budget.peak = PINM_MAX(budget.peak, budget.charged);
    if (pool) {
        pool->in_flight--;
        pool->charged -= refund;
    }
    pinm_budget_wake();
}

void pinm_budget_begin_unpin(struct pinmem_pool *pool) {
    budget.unpinning++;
    pinm_budget_begin(pool, 0);
}

void pinm_budget_end_unpin(struct pinmem_pool *pool, size_t refund) {
    budget.unpinning--;
    pinm_budget_end(pool, refund, true);
}

struct pinm_budget_mark pinm_budget_now(void) {
    return (struct pinm_budget_mark){budget.ended, budget.changes};
}

bool pinm_budget_moved(struct pinm_budget_mark since, struct pinm_obstacle obstacle) {
    /* A pin that failed has held room under the limits, but none of the backend's. */
    bool at_limit = obstacle.kind == PINM_POOL_LIMIT || obstacle.kind == PINM_PROCESS_LIMIT;
    return at_limit ? budget.ended != since.ended : budget.changes != since.changes;
}

void pinm_budget_wait(void) {
    pinm_cancel_proof_wait(&budget.one_ended, &pinm_pools.lock);
}

void pinm_budget_wake(void) {
    pthread_cond_broadcast(&budget.one_ended);
}

bool pinm_budget_settle(struct pinm_budget_mark since, struct pinm_obstacle obstacle) {
    /* Later pins that fail count as ended too, so an unpin is waited for by name. Its end always moves the account. */
    uint64_t begun = budget.begun;
    while ((budget.ended < begun || budget.unpinning) && !pinm_budget_moved(since, obstacle)) pinm_budget_wait();
    return pinm_budget_moved(since, obstacle);
}

void pinm_budget_reset(void) {
    budget = (struct budget){.one_ended = PTHREAD_COND_INITIALIZER};
}
