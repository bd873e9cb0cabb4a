/* What a group on several nodes has beyond one on a single node. Each rank exposes two windows: its bytes, and its
 * board, which lies in its node's control block. */
#ifndef PINM_GRP_CLUSTER_H
#define PINM_GRP_CLUSTER_H

#include "src/grp/combine.h"
#include "src/grp/group.h"
#include "src/grp/staging.h"

struct pinm_cluster {
    struct pinm_cluster_rank {
        int leader; /* the lowest rank of its node */
        int local_rank;
    } *ranks;
    void *boards; /* the window */
    struct pinm_staging staging;

    bool timed; /* some rank has a wait_timeout_ms */
    struct pinm_ballot *abandoned;
    /* While the node's count of alarms is `all_clear`, no node has damage, and the unlocked calls need not ask. */
    _Atomic uint64_t all_clear;
    uint64_t alarms_synced; /* the count before the last sync that succeeded */

    pthread_mutex_t mutex; /* guards what follows, and is never held while waiting for a range */
    struct pinm_hold *holds;
    struct pinm_combiner combiner;
};

static inline bool pinm_cluster_near(const pinmem_grp *grp, int rank) {
    return grp->cluster->ranks[rank].leader == grp->cluster->ranks[grp->me].leader;
}

/* Some MPIs mishandle a window whose base is not aligned, so each begins at the boundary before its rank's bytes. */
enum { PINM_CLUSTER_WINDOW_ALIGNMENT = 4096 };

/* Where an offset of the group, which is among the owner's, lies in the window. */
static inline struct pinm_wire_place pinm_cluster_where(const pinmem_grp *grp, int owner, uint64_t offset) {
    const struct pinm_grp_memory *memory = &grp->memory;
    return (struct pinm_wire_place){
        memory->window, owner, memory->places[owner] % PINM_CLUSTER_WINDOW_ALIGNMENT + offset - memory->offsets[owner]};
}

/* Refuses a thread that MPI does not allow. Every so often it also drives MPI's progress, for ranks that never wait. */
pinmem_status pinm_cluster_check(const pinmem_grp *grp);

pinmem_status pinm_cluster_vote(pinmem_grp *grp, struct pinm_vote *vote);

/* Sets the places of a new memory whose offsets are set, and returns the size of this node's segment. */
uint64_t pinm_cluster_place(const pinmem_grp *grp, struct pinm_grp_memory *memory);

/* Collective. */
pinmem_status pinm_cluster_expose(pinmem_grp *grp, struct pinm_grp_memory *memory);
void pinm_cluster_destroy(pinmem_grp *grp);

#endif
