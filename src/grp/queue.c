#include "src/grp/queue.h"

#include "src/grp/latch.h"
#include "src/os/error.h"

#define QUEUE_LINGER_NS UINT64_C(100000)
#define QUEUE_YIELD_NS UINT64_C(50000)
enum { QUEUE_SPINS = 6, QUEUE_LINGER_YIELDS = 3 };

/* Whether another thread's quick claim has some of these very bytes. */
static bool queue_latched_against(const struct pinm_grp_thread *thread, const struct pinm_claim *request) {
    const struct pinm_grp_node *node = &thread->grp->node;
    for (struct pinm_table_walk walk = pinm_table_walk(node, request->range); pinm_table_next_quick(node, &walk);) {
        if (walk.claim.seat != thread->number && pinm_claim_blocks(&walk.claim, request, true)) return true;
    }
    return false;
}

/* Tries the latches a little longer before it queues. Once a queue has formed, each of its members costs a wake-up, and
 * it lasts for as long as newcomers join it at once. That is no reason to hold up a thread that only works beside one.
 */
static bool queue_linger(struct pinm_grp_thread *thread, unsigned slot, const struct pinm_claim *request) {
    struct pinm_grp_control *control = thread->grp->node.control;
    struct pinm_range range = request->range;
    bool writes = request->mode == PINM_MODE_WRITE;
    uint64_t start = 0;
    for (int tries = 0;; tries++) {
        bool marked = pinm_latch_marked(control, range), against = !marked && queue_latched_against(thread, request);
        if (!marked && !against && pinm_latch_try(thread, slot, range, writes)) return true;
        if (marked && (thread->bystander || !atomic_load_explicit(&control->waiters, memory_order_relaxed)))
            return false;
        if (!marked && !against && thread->quick_used) return false; /* the latch may be this thread's own */
        if (tries < QUEUE_SPINS && !(thread->grp->node.crowded && (marked || against))) {
            for (int pauses = 1 << tries; pauses; pauses--) pinm_wait_pause();
            continue;
        }
        if (!marked && !against) return false;
        uint64_t now = pinm_clock_ns();
        if (!start) start = now;
        if (tries >= QUEUE_SPINS + QUEUE_LINGER_YIELDS && now - start > QUEUE_LINGER_NS) return false;
        if (now - start > PINM_WAIT_NAP_NS) return false;
        pinm_wait_yield(&thread->grp->patience);
    }
}

/* Sets `blocker` to a live claim that the request has to wait for, or its state to FREE. */
static pinmem_status queue_examine(const struct pinm_grp_node *node, const struct pinm_claim *request, bool holding,
                                   struct pinm_claim *blocker) {
    blocker->state = PINM_CLAIM_FREE;
    for (struct pinm_table_walk walk = pinm_table_walk(node, request->range); pinm_table_next(node, &walk);) {
        const struct pinm_claim *other = &walk.claim;
        if (other->state == PINM_CLAIM_DAMAGED) return pinm_claim_fail_damaged(other);
        if (other->seat == request->seat) {
            if (other->state == PINM_CLAIM_HELD) return pinm_claim_fail_held(request->range, other->range);
        } else if (pinm_claim_blocks(other, request, holding)) {
            if (pinm_table_reap(node, other->seat)) {
                blocker->state = PINM_CLAIM_FREE;
                walk = pinm_table_walk(node, request->range);
            } else if (blocker->state != PINM_CLAIM_HELD) {
                *blocker = *other;
            }
        }
    }
    return PINMEM_OK;
}

/* Follows who waits for whom. Only threads that hold something can be in a cycle, and those wait for holders alone. The
 * claims of a waiting thread stand still, so a cycle that shows is real. */
static bool queue_in_cycle(const struct pinm_grp_node *node, uint32_t origin) {
    uint64_t search = ++node->control->searches;
    node->seats[origin].search_next = 0;
    for (uint32_t next = origin + 1; next;) {
        struct pinm_grp_seat *seat = &node->seats[next - 1];
        next = seat->search_next;
        const struct pinm_claim *request = &node->claims[seat->waits_at - 1];
        for (struct pinm_table_walk walk = pinm_table_walk(node, request->range); pinm_table_next(node, &walk);) {
            if (!pinm_claim_blocks(&walk.claim, request, true)) continue;
            if (walk.claim.seat == origin) return true;
            struct pinm_grp_seat *holder = &node->seats[walk.claim.seat];
            if (!holder->waits_at || holder->searched == search || pinm_table_reap(node, walk.claim.seat)) continue;
            holder->searched = search;
            holder->search_next = next;
            next = walk.claim.seat + 1U;
        }
    }
    return false;
}

/* Called and returns with the table's mutex. */
static pinmem_status queue_wait(struct pinm_grp_thread *thread, const struct pinm_claim *request,
                                struct pinm_claim blocker, uint64_t start) {
    const struct pinm_grp_node *node = &thread->grp->node;
    const struct pinm_patience *patience = &thread->grp->patience;
    struct pinm_grp_seat *seat = thread->seat;
    uint64_t deadline = pinm_wait_deadline(start, patience->timeout_ms), nap = 0;
    pinmem_status status = PINMEM_OK;
    while (!status && blocker.state != PINM_CLAIM_FREE) {
        if (seat->holding && queue_in_cycle(node, thread->number)) {
            return PINM_FAIL(PINMEM_ERR_DEADLOCK,
                             "waiting for " PINM_RANGE_FORMAT
                             " would close a cycle of waiting threads with rank %d; "
                             "release what this thread holds and try again, or obtain ranges in ascending order",
                             PINM_RANGE_VALUES(request->range), blocker.rank);
        }
        if (pinm_clock_ns() >= deadline) return pinm_claim_fail_timeout(request->range, &blocker, patience->timeout_ms);
        uint32_t seen = atomic_load(&seat->bell);
        pinm_table_unlock(node);
        if (nap) {
            atomic_store(&seat->asleep, 1);
            pinm_wait_nap(patience, &seat->bell, seen, nap, deadline);
            atomic_store_explicit(&seat->asleep, 0, memory_order_relaxed);
        } else {
            while (atomic_load(&seat->bell) == seen && pinm_clock_ns() - start < QUEUE_YIELD_NS)
                pinm_wait_yield(patience);
        }
        nap = !nap ? PINM_NS_PER_MS : 2 * nap < PINM_WAIT_NAP_NS ? 2 * nap : PINM_WAIT_NAP_NS;
        pinm_table_lock(node);
        status = queue_examine(node, request, seat->holding, &blocker);
    }
    return status;
}

pinmem_status pinm_queue_lock(struct pinm_grp_thread *thread, struct pinm_range range, bool writes, unsigned *slot) {
    const struct pinm_grp_node *node = &thread->grp->node;
    struct pinm_claim request = {.range = range,
                                 .rank = node->rank,
                                 .seat = (uint16_t)thread->number,
                                 .mode = writes ? PINM_MODE_WRITE : PINM_MODE_READ,
                                 .state = PINM_CLAIM_WAITING};
    *slot = pinm_latch_slot(thread);
    if (pinm_latch_suits(*slot, range) && queue_linger(thread, *slot, &request)) return PINMEM_OK;
    *slot = PINM_GRP_QUICK_CLAIMS;

    uint32_t index;
    uint64_t start = 0;
    pinm_table_lock(node);
    request.ticket = node->control->tickets++;
    thread->seat->holding = pinm_seat_holding();
    pinmem_status status = pinm_table_add(node, &request, &index);
    if (!status) {
        struct pinm_claim blocker;
        status = queue_examine(node, &request, thread->seat->holding, &blocker);
        if (!status && blocker.state != PINM_CLAIM_FREE) {
            thread->seat->waits_at = index + 1;
            status = queue_wait(thread, &request, blocker, start = pinm_clock_ns());
            thread->seat->waits_at = 0;
        }
        (status ? pinm_table_remove : pinm_table_grant)(node, index);
        thread->bystander = !start && atomic_load_explicit(&node->control->waiters, memory_order_relaxed);
    }
    pinm_table_unlock(node);
    if (start) pinm_claim_trace_wait(range, start);
    return status;
}
