/* A node's barrier, which fails on every rank or on none, and the collectives that are built on it. */
#ifndef PINM_GRP_BARRIER_H
#define PINM_GRP_BARRIER_H

#include "src/grp/control.h"
#include "src/grp/wait.h"

/* Ranks that meet in different collectives all fail, rather than take one for the other. */
enum pinm_collective {
    PINM_CALL_OPEN,
    PINM_CALL_SYNC,
    PINM_CALL_RESIZE,
    PINM_CALL_RESIZE_STEP,
    PINM_CALL_RESET,
    PINM_CALL_CLOSE
};

static inline const char *pinm_collective_name(enum pinm_collective call) {
    static const char *const names[] = {"pinmem_grp_open",          "pinmem_grp_sync",
                                        "pinmem_grp_set_localsize", "pinmem_grp_set_localsize",
                                        "pinmem_grp_counter_reset", "pinmem_grp_close"};
    return names[call];
}

/* In the later steps of a resize every rank is known to be on its way, however long its pages take. */
static inline bool pinm_collective_may_time_out(enum pinm_collective call) {
    return call != PINM_CALL_RESIZE_STEP;
}

/* Why a group has ended for good. */
enum pinm_ending { PINM_END_LEFT = 1, PINM_END_DIED, PINM_END_DUPLICATE, PINM_END_SIZE, PINM_END_VERSION };

pinmem_status pinm_barrier_wait(struct pinm_grp_node *node, enum pinm_collective call,
                                const struct pinm_patience *patience);

/* A barrier that gives every rank the failure and the message of the first rank whose `status` is one. Otherwise
 * `values`, if not NULL, gets each rank's value. */
pinmem_status pinm_barrier_vote(struct pinm_grp_node *node, enum pinm_collective call,
                                const struct pinm_patience *patience, pinmem_status status, uint64_t value,
                                uint64_t *values);

/* Fails the open round and all later ones. The first reason given stands. `detail` is the nranks of END_SIZE. */
void pinm_barrier_end(struct pinm_grp_node *node, enum pinm_ending why, int rank, int detail);

/* Whether the round that this rank would enter next has failed already. It calls the roll if that is due. */
bool pinm_barrier_failed(struct pinm_grp_node *node);

/* The failure of a collective that met another kind. */
pinmem_status pinm_barrier_fail_mismatch(enum pinm_collective call);

#endif
