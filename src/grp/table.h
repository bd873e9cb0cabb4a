/* A node's table of claims: those that wait, those that could not take latches, and damage. One robust mutex guards it.
 * Claim 0 is kept for damage that finds no room, and grows to cover it all. */
#ifndef PINM_GRP_TABLE_H
#define PINM_GRP_TABLE_H

#include "src/grp/control.h"

/* The entries of a circular array of latches or marks that a range touches. */
struct pinm_cells {
    uint32_t index, count;
};

/* The range is not empty. */
static inline struct pinm_cells pinm_cells_of(struct pinm_range range, unsigned shift, uint32_t entries) {
    uint64_t first = range.start >> shift, count = ((range.end - 1) >> shift) - first + 1;
    return (struct pinm_cells){(uint32_t)(first % entries), count < entries ? (uint32_t)count : entries};
}

/* Returns whether there is another. */
static inline bool pinm_cells_step(struct pinm_cells *cells, uint32_t entries) {
    if (--cells->count == 0) return false;
    if (++cells->index == entries) cells->index = 0;
    return true;
}

/* The latches of a row of the group's bytes. Neighbouring rows lie far apart, or one rank's walk along its own would
 * have the CPU prefetch the next rank's. */
static inline struct pinm_grp_latch *pinm_row_latches(struct pinm_grp_control *control, uint64_t row) {
    return &control->latches[row * 397 % PINM_GRP_ROWS * PINM_GRP_ROW_LATCHES];
}

/* Each of these takes the mutex. */

/* Locks the mutex of a free seat for this thread, if there is one. */
bool pinm_table_take_seat(const struct pinm_grp_node *node, uint32_t *seat);

/* Wakes those who wait for these bytes, now that a quick claim has let go of them. */
void pinm_table_wake(const struct pinm_grp_node *node, struct pinm_range range);

/* Drops the seat's claim on exactly these bytes. Returns whether it had one. */
bool pinm_table_release(const struct pinm_grp_node *node, uint32_t seat, struct pinm_range range);

pinmem_status pinm_table_check_damage(const struct pinm_grp_node *node, struct pinm_range range);
pinmem_status pinm_table_clear_damage(const struct pinm_grp_node *node, struct pinm_range range);

/* Whether a thread of this rank holds a range. If so, `range` gets one. */
bool pinm_table_held_by_rank(const struct pinm_grp_node *node, struct pinm_range *range);

/* Forgets the damage to an earlier memory. Each rank calls it before it uses the new one. */
void pinm_table_renew(const struct pinm_grp_node *node, uint64_t epoch);

pinmem_status pinm_table_print(const struct pinm_grp_node *node, FILE *out);

void pinm_table_lock(const struct pinm_grp_node *node);
void pinm_table_unlock(const struct pinm_grp_node *node);

/* The rest are for the holder of the mutex. */

pinmem_status pinm_table_add(const struct pinm_grp_node *node, const struct pinm_claim *claim, uint32_t *index);
void pinm_table_grant(const struct pinm_grp_node *node, uint32_t index);
void pinm_table_remove(const struct pinm_grp_node *node, uint32_t index);

/* If the seat's thread has ended, turns what it was writing into damage, drops the rest, and returns true. */
bool pinm_table_reap(const struct pinm_grp_node *node, uint32_t seat);

/* Visits the claims that overlap a range, quick ones too, perhaps more than once. A quick claim that is being taken or
 * dropped may show a range that it never had. */
struct pinm_table_walk {
    struct pinm_range range;
    uint32_t claims, quicks; /* how far it has come */
    bool by_latch;
    struct pinm_claim claim;
};
struct pinm_table_walk pinm_table_walk(const struct pinm_grp_node *node, struct pinm_range range);
bool pinm_table_next(const struct pinm_grp_node *node, struct pinm_table_walk *walk);

/* The same for quick claims alone. It needs no mutex. */
bool pinm_table_next_quick(const struct pinm_grp_node *node, struct pinm_table_walk *walk);

#endif
