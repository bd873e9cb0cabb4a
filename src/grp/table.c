/* A claim counts from the store of its state, which comes last. Marks and the count of waiters follow from the claims,
 * so whoever inherits the mutex from a dead holder counts them afresh. */
#include "src/grp/table.h"

#include <errno.h>
#include <stdlib.h>

#include "src/grp/wait.h"
#include "src/os/checker.h"
#include "src/os/error.h"

#define TABLE_EVERYTHING ((struct pinm_range){0, UINT64_MAX})
enum { TABLE_SPINS = 50, TABLE_GROWTH = 512 };

static void table_set_state(struct pinm_claim *claim, enum pinm_claim_state state) {
    atomic_signal_fence(memory_order_seq_cst);
    claim->state = (uint8_t)state;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Pairs with pinm_latch_marked. */
static void table_mark(struct pinm_grp_control *control, struct pinm_range range, int change) {
    struct pinm_cells cells = pinm_cells_of(range, PINM_GRP_MARK_SHIFT, PINM_GRP_MARKS);
    do {
        atomic_fetch_add(&control->marks[cells.index], (uint32_t)change);
    } while (pinm_cells_step(&cells, PINM_GRP_MARKS));
}

static void table_recount(const struct pinm_grp_node *node) {
    uint32_t marks[PINM_GRP_MARKS] = {0}, waiters = 0;
    for (uint32_t i = 0; i < node->control->claims_used; i++) {
        const struct pinm_claim *claim = &node->claims[i];
        if (claim->state == PINM_CLAIM_FREE) continue;
        waiters += claim->state == PINM_CLAIM_WAITING;
        struct pinm_cells cells = pinm_cells_of(claim->range, PINM_GRP_MARK_SHIFT, PINM_GRP_MARKS);
        do {
            marks[cells.index]++;
        } while (pinm_cells_step(&cells, PINM_GRP_MARKS));
    }
    for (uint32_t i = 0; i < PINM_GRP_MARKS; i++) atomic_store(&node->control->marks[i], marks[i]);
    atomic_store(&node->control->waiters, waiters);
}

void pinm_table_lock(const struct pinm_grp_node *node) {
    pthread_mutex_t *mutex = &node->control->table_mutex;
    int error = pthread_mutex_trylock(mutex);
    for (int spins = TABLE_SPINS; error == EBUSY && spins; spins--) {
        pinm_wait_pause();
        error = pthread_mutex_trylock(mutex);
    }
    /* A waiter that is killed just as it is woken can take the wake-up with it, so none sleeps for ever. */
    while (error == EBUSY || error == ETIMEDOUT) {
        struct timespec until = pinm_clock_timespec(pinm_clock_read(CLOCK_REALTIME) + PINM_WAIT_NAP_NS);
        error = pthread_mutex_timedlock(mutex, &until);
        if (error == EOWNERDEAD) pinm_checker_inherit_mutex(mutex);
    }
    if (error != EOWNERDEAD) return;
    table_recount(node);
    pthread_mutex_consistent(mutex);
}

void pinm_table_unlock(const struct pinm_grp_node *node) {
    pthread_mutex_unlock(&node->control->table_mutex);
}

struct pinm_table_walk pinm_table_walk(const struct pinm_grp_node *node, struct pinm_range range) {
    uint32_t latches = pinm_cells_of(range, PINM_GRP_ROW_SHIFT, PINM_GRP_ROWS).count * PINM_GRP_ROW_LATCHES;
    uint32_t seats = atomic_load(&node->control->seats_used);
    return (struct pinm_table_walk){.range = range,
                                    .by_latch = latches < PINM_GRP_LATCHES && latches <= PINM_GRP_QUICK_CLAIMS * seats};
}

static bool table_read_quick(const struct pinm_grp_node *node, uint32_t number, struct pinm_claim *claim) {
    const struct pinm_grp_seat *seat = &node->seats[number / PINM_GRP_QUICK_CLAIMS];
    const struct pinm_grp_quick *quick = &seat->quick[number % PINM_GRP_QUICK_CLAIMS];
    /* These pair with the stores in latch.h. */
    uint32_t state = atomic_load(&quick->state);
    if (state == PINM_QUICK_IDLE) return false;
    *claim = (struct pinm_claim){.range = {atomic_load(&quick->start), atomic_load(&quick->end)},
                                 .rank = atomic_load_explicit(&seat->rank, memory_order_relaxed),
                                 .seat = (uint16_t)(number / PINM_GRP_QUICK_CLAIMS),
                                 .mode = state == PINM_QUICK_READING ? PINM_MODE_READ : PINM_MODE_WRITE,
                                 .state = PINM_CLAIM_HELD};
    return true;
}

bool pinm_table_next_quick(const struct pinm_grp_node *node, struct pinm_table_walk *walk) {
    struct pinm_cells rows = pinm_cells_of(walk->range, PINM_GRP_ROW_SHIFT, PINM_GRP_ROWS);
    uint32_t count = walk->by_latch ? rows.count * PINM_GRP_ROW_LATCHES
                                    : atomic_load(&node->control->seats_used) * PINM_GRP_QUICK_CLAIMS;
    while (walk->quicks < count) {
        uint32_t at = walk->quicks++, id = at + 1;
        if (walk->by_latch) {
            id = atomic_load(
                &pinm_row_latches(node->control, rows.index + at / PINM_GRP_ROW_LATCHES)[at % PINM_GRP_ROW_LATCHES]
                     .holder);
        }
        if (id && table_read_quick(node, id - 1, &walk->claim) && pinm_range_overlap(walk->claim.range, walk->range))
            return true;
    }
    return false;
}

static bool table_next_listed(const struct pinm_grp_node *node, struct pinm_table_walk *walk) {
    for (uint32_t i = walk->claims, used = node->control->claims_used; i < used; i++) {
        const struct pinm_claim *claim = &node->claims[i];
        if (!pinm_range_overlap(claim->range, walk->range) || claim->state == PINM_CLAIM_FREE) continue;
        walk->claim = *claim;
        walk->claims = i + 1;
        return true;
    }
    return false;
}

bool pinm_table_next(const struct pinm_grp_node *node, struct pinm_table_walk *walk) {
    return pinm_table_next_quick(node, walk) || table_next_listed(node, walk);
}

static pinmem_status table_add_claims(const struct pinm_grp_node *node) {
    struct pinm_grp_control *control = node->control;
    if (control->claims_used == control->claims_reserved) {
        if (control->claims_reserved + TABLE_GROWTH > node->seat_count * PINM_GRP_CLAIMS_EACH) {
            return PINM_FAIL(PINMEM_ERR_LIMIT,
                             "%u ranges are locked or damaged on this node, which is the most; release some",
                             control->claims_used);
        }
        uint64_t end = (uint64_t)((char *)(node->claims + control->claims_reserved) - (char *)control);
        pinmem_status status = pinm_control_reserve(node->control_fd, end, TABLE_GROWTH * sizeof *node->claims);
        if (status) return status;
        control->claims_reserved += TABLE_GROWTH;
    }
    control->claims_used++;
    return PINMEM_OK;
}

pinmem_status pinm_table_add(const struct pinm_grp_node *node, const struct pinm_claim *claim, uint32_t *index) {
    uint32_t i = 1;
    while (i < node->control->claims_used && node->claims[i].state != PINM_CLAIM_FREE) i++;
    pinmem_status status = i < node->control->claims_used ? PINMEM_OK : table_add_claims(node);
    if (status) return status;
    struct pinm_claim unborn = *claim;
    unborn.state = PINM_CLAIM_FREE;
    node->claims[ *index = i] = unborn;
    table_set_state(&node->claims[i], claim->state);
    if (claim->state == PINM_CLAIM_WAITING) atomic_fetch_add(&node->control->waiters, 1);
    table_mark(node->control, claim->range, 1);
    return PINMEM_OK;
}

void pinm_table_grant(const struct pinm_grp_node *node, uint32_t index) {
    table_set_state(&node->claims[index], PINM_CLAIM_HELD);
    atomic_fetch_sub(&node->control->waiters, 1);
}

/* Only those that nothing else in the table blocks, or each release would wake the whole queue. */
static void table_wake(const struct pinm_grp_node *node, struct pinm_range range) {
    if (!atomic_load_explicit(&node->control->waiters, memory_order_relaxed)) return;
    for (struct pinm_table_walk near = {.range = range}; table_next_listed(node, &near);) {
        if (near.claim.state != PINM_CLAIM_WAITING) continue;
        struct pinm_grp_seat *seat = &node->seats[near.claim.seat];
        bool blocked = false;
        for (struct pinm_table_walk other = {.range = near.claim.range}; !blocked && table_next_listed(node, &other);) {
            blocked = pinm_claim_blocks(&other.claim, &near.claim, seat->holding);
        }
        if (blocked) continue;
        /* Pairs with the waiter's store to `asleep` and the futex's look at the bell. */
        atomic_fetch_add(&seat->bell, 1);
        if (atomic_exchange(&seat->asleep, 0)) pinm_wait_ring(&seat->bell);
    }
}

void pinm_table_wake(const struct pinm_grp_node *node, struct pinm_range range) {
    pinm_table_lock(node);
    table_wake(node, range);
    pinm_table_unlock(node);
}

void pinm_table_remove(const struct pinm_grp_node *node, uint32_t index) {
    struct pinm_grp_control *control = node->control;
    struct pinm_claim *claim = &node->claims[index];
    if (claim->state == PINM_CLAIM_WAITING) atomic_fetch_sub(&control->waiters, 1);
    table_set_state(claim, PINM_CLAIM_FREE);
    table_mark(control, claim->range, -1);
    while (control->claims_used > 1 && node->claims[control->claims_used - 1].state == PINM_CLAIM_FREE)
        control->claims_used--;
    table_wake(node, claim->range);
}

bool pinm_table_release(const struct pinm_grp_node *node, uint32_t seat, struct pinm_range range) {
    pinm_table_lock(node);
    bool found = false;
    for (struct pinm_table_walk walk = {.range = range}; !found && table_next_listed(node, &walk);) {
        found =
            walk.claim.state == PINM_CLAIM_HELD && walk.claim.seat == seat && pinm_range_same(walk.claim.range, range);
        if (found) pinm_table_remove(node, walk.claims - 1);
    }
    pinm_table_unlock(node);
    return found;
}

static void table_add_damage(const struct pinm_grp_node *node, struct pinm_claim damage) {
    uint32_t index;
    damage.state = PINM_CLAIM_DAMAGED;
    if (pinm_table_add(node, &damage, &index) == PINMEM_OK) return;
    if (node->claims->state == PINM_CLAIM_DAMAGED) damage.range = pinm_range_span(damage.range, node->claims->range);
    node->claims->range = damage.range;
    node->claims->rank = damage.rank;
    table_set_state(node->claims, PINM_CLAIM_DAMAGED);
    table_recount(node);
}

/* Each step can be made twice, in case this thread dies as well. Damage is listed before the quick claim goes, for
 * those who look without the mutex. */
static void table_vacate(const struct pinm_grp_node *node, uint32_t number) {
    struct pinm_grp_seat *seat = &node->seats[number];
    seat->waits_at = 0;
    for (uint32_t slot = 0; slot < PINM_GRP_QUICK_CLAIMS; slot++) {
        struct pinm_claim claim;
        if (!table_read_quick(node, number * PINM_GRP_QUICK_CLAIMS + slot, &claim)) continue;
        if (atomic_load(&seat->quick[slot].state) == PINM_QUICK_WRITING) table_add_damage(node, claim);
        atomic_store(&seat->quick[slot].state, PINM_QUICK_IDLE);
    }
    for (uint32_t i = 0; i < PINM_GRP_LATCHES; i++) {
        uint32_t id = atomic_load(&node->control->latches[i].holder);
        if (id && (id - 1) / PINM_GRP_QUICK_CLAIMS == number) atomic_store(&node->control->latches[i].holder, 0);
    }
    for (struct pinm_table_walk walk = {.range = TABLE_EVERYTHING}; table_next_listed(node, &walk);) {
        if (walk.claim.seat != number || walk.claim.state == PINM_CLAIM_DAMAGED) continue;
        if (walk.claim.state == PINM_CLAIM_HELD && walk.claim.mode == PINM_MODE_WRITE) {
            table_set_state(&node->claims[walk.claims - 1], PINM_CLAIM_DAMAGED);
        } else {
            pinm_table_remove(node, walk.claims - 1);
        }
    }
    table_wake(node, TABLE_EVERYTHING);
    atomic_signal_fence(memory_order_seq_cst);
    seat->occupied = false;
}

/* Returns true with the seat empty and its mutex held. A seat is only ever tried under the table's mutex, so one that
 * is busy has a live thread. A thread that gave up its seat may have left as much behind as one that was killed. */
static bool table_try_seat(const struct pinm_grp_node *node, uint32_t seat) {
    int error = pthread_mutex_trylock(&node->seats[seat].alive);
    if (error == EOWNERDEAD) error = pthread_mutex_consistent(&node->seats[seat].alive);
    if (!error && node->seats[seat].occupied) table_vacate(node, seat);
    return !error;
}

bool pinm_table_reap(const struct pinm_grp_node *node, uint32_t seat) {
    if (!table_try_seat(node, seat)) return false;
    pthread_mutex_unlock(&node->seats[seat].alive);
    return true;
}

bool pinm_table_take_seat(const struct pinm_grp_node *node, uint32_t *seat) {
    pinm_table_lock(node);
    uint32_t number = 0;
    while (number < node->seat_count && !table_try_seat(node, number)) number++;
    if (number < node->seat_count) {
        node->seats[number].occupied = true;
        atomic_store_explicit(&node->seats[number].rank, node->rank, memory_order_relaxed);
        if (number >= atomic_load(&node->control->seats_used)) atomic_store(&node->control->seats_used, number + 1);
    }
    pinm_table_unlock(node);
    *seat = number;
    return number < node->seat_count;
}

/* Takes the mutex, and brings the claims on these bytes up to date with their threads' deaths. */
static void table_lock_reaped(const struct pinm_grp_node *node, struct pinm_range range) {
    pinm_table_lock(node);
    for (struct pinm_table_walk walk = pinm_table_walk(node, range); pinm_table_next(node, &walk);) {
        if (walk.claim.state != PINM_CLAIM_DAMAGED) pinm_table_reap(node, walk.claim.seat);
    }
}

pinmem_status pinm_table_check_damage(const struct pinm_grp_node *node, struct pinm_range range) {
    table_lock_reaped(node, range);
    struct pinm_table_walk walk = {.range = range};
    bool damaged = false;
    while (!damaged && table_next_listed(node, &walk)) damaged = walk.claim.state == PINM_CLAIM_DAMAGED;
    pinm_table_unlock(node);
    return damaged ? pinm_claim_fail_damaged(&walk.claim) : PINMEM_OK;
}

/* What stays damaged is listed anew before the old claim goes. */
static pinmem_status table_clear_damage(const struct pinm_grp_node *node, struct pinm_range range) {
    pinmem_status status = PINMEM_OK;
    for (struct pinm_table_walk walk = {.range = range}; !status && table_next_listed(node, &walk);) {
        if (walk.claim.state != PINM_CLAIM_DAMAGED) continue;
        struct pinm_claim rest[2];
        uint32_t index;
        for (int count = pinm_claim_cut(&walk.claim, range, rest); count-- && !status;) {
            status = pinm_table_add(node, &rest[count], &index);
        }
        if (!status) pinm_table_remove(node, walk.claims - 1);
    }
    return status;
}

pinmem_status pinm_table_clear_damage(const struct pinm_grp_node *node, struct pinm_range range) {
    table_lock_reaped(node, range);
    pinmem_status status = table_clear_damage(node, range);
    pinm_table_unlock(node);
    return status;
}

void pinm_table_renew(const struct pinm_grp_node *node, uint64_t epoch) {
    table_lock_reaped(node, TABLE_EVERYTHING);
    if (node->control->table_epoch != epoch) (void)table_clear_damage(node, TABLE_EVERYTHING);
    node->control->table_epoch = epoch;
    pinm_table_unlock(node);
}

bool pinm_table_held_by_rank(const struct pinm_grp_node *node, struct pinm_range *range) {
    table_lock_reaped(node, TABLE_EVERYTHING);
    struct pinm_table_walk walk = {.range = TABLE_EVERYTHING};
    bool held = false;
    while (!held && pinm_table_next(node, &walk))
        held = walk.claim.state != PINM_CLAIM_DAMAGED && walk.claim.rank == node->rank;
    pinm_table_unlock(node);
    *range = walk.claim.range;
    return held;
}

/* Through memory, since the stream may block. */
pinmem_status pinm_table_print(const struct pinm_grp_node *node, FILE *out) {
    char *text = NULL;
    size_t length = 0;
    FILE *draft = open_memstream(&text, &length);
    if (!draft) return PINM_FAIL_METADATA("a group's description");
    table_lock_reaped(node, TABLE_EVERYTHING);
    for (struct pinm_table_walk walk = {.range = TABLE_EVERYTHING}; pinm_table_next(node, &walk);) {
        pinm_claim_print(&walk.claim, draft);
    }
    pinm_table_unlock(node);
    bool whole = fclose(draft) == 0;
    if (whole) (void)fwrite(text, 1, length, out);
    free(text);
    return whole ? PINMEM_OK : PINM_FAIL_METADATA("a group's description");
}
