/* One word holds the whole barrier, so a round has one outcome, whoever dies or gives up at whatever moment.
 *
 * A round ends when the last rank arrives, which flips the parity, or when a rank fails it, which does not. No later
 * round can succeed without a rank that is still in this one, so however late that rank looks, the parity tells it how
 * its round ended. A rank that comes to a round after its end fails in turn, which keeps the ranks in step. */
#include "src/grp/barrier.h"

#include <stdio.h>

#include "src/os/error.h"
#include "src/os/trace.h"

#define BARRIER_COUNT UINT64_C(0xffff)
#define BARRIER_CALL_SHIFT 16
#define BARRIER_CALL (UINT64_C(7) << BARRIER_CALL_SHIFT)
#define BARRIER_PARITY (UINT64_C(1) << 20)
#define BARRIER_MISMATCH (UINT64_C(1) << 21) /* why the last round failed, if not for a timeout */
#define BARRIER_ENDED (UINT64_C(1) << 22)
#define BARRIER_ROUND_SHIFT 32

#define BARRIER_ROLL_NS (50 * PINM_NS_PER_MS)
#define BARRIER_YIELD_NS UINT64_C(200000)
enum { BARRIER_SPINS = 200 };

static bool barrier_open(uint64_t word, uint32_t round) {
    return word >> BARRIER_ROUND_SHIFT == round && !(word & BARRIER_ENDED);
}

static uint64_t barrier_word(uint32_t round, bool parity) {
    return (uint64_t)round << BARRIER_ROUND_SHIFT | (parity ? BARRIER_PARITY : 0);
}

/* Sequentially consistent, like a sleeper's count and its last look at the word, so that one of them sees the other. */
static bool barrier_change(struct pinm_grp_control *control, uint64_t *word, uint64_t next) {
    if (!atomic_compare_exchange_strong(&control->barrier, word, next)) return false;
    *word = next;
    if (!(next & BARRIER_COUNT) && atomic_load(&control->barrier_sleepers)) pinm_wait_ring(&control->barrier_bell);
    return true;
}

void pinm_barrier_end(struct pinm_grp_node *node, enum pinm_ending why, int rank, int detail) {
    struct pinm_grp_control *control = node->control;
    uint64_t none = 0;
    atomic_compare_exchange_strong(&control->broken_by, &none,
                                   (uint64_t)why << 48 | (uint64_t)(uint16_t)rank << 32 | (uint32_t)detail);
    atomic_fetch_or(&control->barrier, BARRIER_ENDED);
    pinm_wait_ring(&control->barrier_bell);
}

/* Whichever rank comes by first in each period calls the roll for all. */
static void barrier_call_roll(struct pinm_grp_node *node) {
    uint64_t now = pinm_clock_coarse_ns();
    uint64_t last = atomic_load_explicit(&node->control->roll_called_ns, memory_order_relaxed);
    if (now - last < BARRIER_ROLL_NS) return;
    for (int rank = 0; rank < node->size; rank++) {
        /* Pairs with the release in pinm_control_enter. */
        if (atomic_load_explicit(&node->members[rank].pid, memory_order_acquire) && !pinm_control_present(node, rank)) {
            pinm_barrier_end(node, PINM_END_DIED, rank, 0);
            break;
        }
    }
    atomic_store_explicit(&node->control->roll_called_ns, now, memory_order_relaxed);
}

bool pinm_barrier_failed(struct pinm_grp_node *node) {
    barrier_call_roll(node);
    return !barrier_open(atomic_load(&node->control->barrier), node->rounds);
}

static pinmem_status barrier_ended(const struct pinm_grp_node *node) {
    uint64_t reason = atomic_load(&node->control->broken_by);
    int rank = (uint16_t)(reason >> 32);
    switch ((enum pinm_ending)(reason >> 48)) {
    case PINM_END_DUPLICATE:
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "rank %d joined twice; give each rank its own number, and each job its own name", rank);
    case PINM_END_SIZE:
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "rank %d gave nranks %d and another gave %d; all must give the same",
                         rank, (int)(uint32_t)reason, node->size);
    case PINM_END_VERSION:
        return PINM_FAIL(PINMEM_ERR_UNSUPPORTED, "a rank runs another version of pinmem; all must run the same");
    default:
        return PINM_FAIL(PINMEM_ERR_PEER_LOST,
                         "rank %d has %s; its bytes stay usable, but collectives need a new group", rank,
                         reason >> 48 == PINM_END_LEFT ? "left the group" : "died");
    }
}

static bool barrier_absent(const struct pinm_grp_node *node, int rank, uint32_t round) {
    const struct pinm_grp_member *member = &node->members[rank];
    if (round == 0) return !atomic_load_explicit(&member->pid, memory_order_relaxed);
    return (int32_t)(atomic_load_explicit(&member->rounds, memory_order_relaxed) - round) <= 0;
}

pinmem_status pinm_barrier_fail_mismatch(enum pinm_collective call) {
    return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                     "%s met a different collective on another rank; all must make them in the same order",
                     pinm_collective_name(call));
}

static pinmem_status barrier_failure(const struct pinm_grp_node *node, enum pinm_collective call, uint64_t word,
                                     uint32_t round, bool late) {
    const char *name = pinm_collective_name(call);
    if (word >> BARRIER_ROUND_SHIFT == round) return barrier_ended(node);
    if (word & BARRIER_MISMATCH) return pinm_barrier_fail_mismatch(call);
    int absent = 0, first = late ? node->rank : -1;
    for (int rank = node->size - 1; rank >= 0; rank--) {
        if (!barrier_absent(node, rank, round)) continue;
        absent++;
        first = rank;
    }
    char who[64] = "a rank came too late";
    if (absent > 1) {
        (void)snprintf(who, sizeof who, "rank %d and %d more of %d did not come", first, absent - 1, node->size);
    } else if (first >= 0) {
        (void)snprintf(who, sizeof who, "rank %d of %d did not come", first, node->size);
    }
    return PINM_FAIL(PINMEM_ERR_TIMEOUT, "%s timed out: %s; see that every rank calls it, or raise %s", name, who,
                     call == PINM_CALL_OPEN ? "join_timeout_ms" : "wait_timeout_ms");
}

/* Returns the word once the round is over. */
static uint64_t barrier_linger(struct pinm_grp_node *node, enum pinm_collective call, uint32_t round,
                               const struct pinm_patience *patience) {
    struct pinm_grp_control *control = node->control;
    uint64_t word;
    for (int spins = node->crowded ? 0 : BARRIER_SPINS; spins; spins--) {
        if (!barrier_open(word = atomic_load(&control->barrier), round)) return word;
        pinm_wait_pause();
    }
    uint64_t start = pinm_clock_ns();
    uint64_t deadline = pinm_wait_deadline(start, pinm_collective_may_time_out(call) ? patience->timeout_ms : 0);
    while (barrier_open(word = atomic_load(&control->barrier), round)) {
        uint64_t now = pinm_clock_ns();
        if (now >= deadline) {
            barrier_change(control, &word, barrier_word(round + 1, node->parity));
        } else if (now - start < BARRIER_YIELD_NS) {
            pinm_wait_yield(patience);
        } else {
            uint32_t seen = atomic_load(&control->barrier_bell);
            atomic_fetch_add(&control->barrier_sleepers, 1);
            if (barrier_open(atomic_load(&control->barrier), round)) {
                pinm_wait_nap(patience, &control->barrier_bell, seen, PINM_WAIT_NAP_NS, deadline);
            }
            atomic_fetch_sub(&control->barrier_sleepers, 1);
            barrier_call_roll(node);
        }
    }
    if (pinm_trace_on()) pinm_trace_slice("group", "wait for the ranks", start, NULL, 0);
    return word;
}

pinmem_status pinm_barrier_wait(struct pinm_grp_node *node, enum pinm_collective call,
                                const struct pinm_patience *patience) {
    barrier_call_roll(node);
    uint32_t round = node->rounds;
    uint64_t mine = (uint64_t)call << BARRIER_CALL_SHIFT, next;
    uint64_t word = barrier_word(round, node->parity); /* a guess, which saves fetching the line twice */
    bool late = false;
    do {
        uint64_t count = word & BARRIER_COUNT;
        if (!barrier_open(word, round)) {
            late = true;
            break;
        }
        if (count && (word & BARRIER_CALL) != mine) {
            next = barrier_word(round + 1, node->parity) | BARRIER_MISMATCH;
        } else if (count + 1 == (uint64_t)node->size) {
            next = barrier_word(round + 1, !node->parity);
        } else {
            next = (word | mine) + 1;
        }
    } while (!barrier_change(node->control, &word, next));
    atomic_store_explicit(&node->members[node->rank].rounds, round + 1, memory_order_relaxed);

    if (barrier_open(word, round)) word = barrier_linger(node, call, round, patience);
    if (word >> BARRIER_ROUND_SHIFT != round) node->rounds++;
    if (!(word & BARRIER_PARITY) == !node->parity) return barrier_failure(node, call, word, round, late);
    node->parity = !node->parity;
    return PINMEM_OK;
}

/* A vote is not overwritten before another round has succeeded, and by then everyone has read it. */
pinmem_status pinm_barrier_vote(struct pinm_grp_node *node, enum pinm_collective call,
                                const struct pinm_patience *patience, pinmem_status status, uint64_t value,
                                uint64_t *values) {
    bool side = node->parity;
    struct pinm_grp_vote *mine = &node->members[node->rank].votes[side];
    mine->value = value;
    mine->status = status;
    if (status)
        (void)snprintf(mine->message, sizeof mine->message, "%.*s", (int)sizeof mine->message - 1, pinmem_last_error());
    status = pinm_barrier_wait(node, call, patience);
    for (int rank = 0; rank < node->size && !status; rank++) {
        const struct pinm_grp_vote *vote = &node->members[rank].votes[side];
        if (vote->status) status = PINM_FAIL(vote->status, "on rank %d: %s", rank, vote->message);
        if (values) values[rank] = vote->value;
    }
    return status;
}
