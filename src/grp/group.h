/* One rank's handle on a group, and what the files behind <pinmem/grp.h> share.
 *
 * A group on one node locks through latch.h and table.h. One on several nodes has a cluster, which locks through
 * board.h instead. Both keep a node's bytes in one shared segment.
 *
 * Lock order: the cluster's mutex, then the wire's. The node's table, a shard of the loans and the list are each taken
 * alone. */
#ifndef PINM_GRP_GROUP_H
#define PINM_GRP_GROUP_H

#include <pinmem/grp.h>

#include "src/grp/barrier.h"
#include "src/grp/loans.h"
#include "src/grp/sum.h"
#include "src/grp/vote.h"

/* The memory from one pinmem_grp_set_localsize. */
struct pinm_grp_memory {
    char *base; /* of this node's segment, or NULL if that is empty */
    uint64_t total;
    bool doubles;      /* every rank's size is a multiple of 8 */
    uint64_t *offsets; /* of each rank in the group, and then the total */
    uint64_t *places;  /* of each rank in its node's segment */
    uint64_t file_offset, bytes;
    bool pinned;
    void *window; /* the wire's, over this rank's bytes */
};

struct pinmem_grp {
    struct pinm_grp_memory memory;
    struct pinm_cluster *cluster; /* NULL on one node */
    pinm_sum_kernel *sum;
    struct pinm_grp_node node;
    struct pinm_patience patience;
    int me, n;
    pinmem_grp_options options;
    bool pins, forked;
    bool counter_side; /* which of the two counters is in use; a reset changes to the other */
    uint64_t epoch;    /* how many memories it has had */
    char *name;

    /* The handle and its control block outlive a close for as long as a thread still has a seat there. */
    _Atomic uint32_t references;
    _Atomic bool closed;

    struct pinmem_grp *next; /* these three are under the list's lock */
    int listener;
    bool open;

    struct pinm_wire wire; /* its calls are NULL without MPI */
    struct pinm_loans loans;
};

/* Checks the options and makes a handle that has joined nothing yet. */
pinmem_status pinm_grp_new(const char *name, const pinmem_grp_options *options, size_t options_size, int rank,
                           int nranks, pinmem_grp **grp);

/* Joins the node's other ranks, which give the same key. */
pinmem_status pinm_grp_join(pinmem_grp *grp, const char *key, int rank, int nranks, size_t annex_bytes);

/* The end of an open: hands the group out, or after a failure disposes of it. `grp` may be NULL then. */
pinmem_status pinm_grp_finish_open(pinmem_grp *grp, pinmem_status status, pinmem_grp **out);

/* pinmem_grp_open, for ranks that meet at a key other than their group's name. */
pinmem_status pinm_grp_open_at(const char *name, const char *key, int rank, int nranks,
                               const pinmem_grp_options *options, size_t options_size, pinmem_grp **grp);

void pinm_grp_unreference(pinmem_grp *grp);

/* Refuses a NULL group, a forked child, and a thread that MPI does not allow. */
pinmem_status pinm_grp_check_caller(const pinmem_grp *grp);

/* Also refuses a group whose MPI has failed. A collective leaves that to its vote, where the other ranks hear of it. */
pinmem_status pinm_grp_check(const pinmem_grp *grp);

/* Over all ranks, as pinm_barrier_vote is over a node's. */
pinmem_status pinm_grp_vote(pinmem_grp *grp, enum pinm_collective call, pinmem_status status, uint64_t value,
                            uint64_t *values);

/* BUSY if this rank has an obtain that is not released. */
pinmem_status pinm_grp_check_idle(pinmem_grp *grp, enum pinm_collective call);

/* Unpins, unmaps and frees. It leaves the pages in the node's file, and the window to the cluster. */
void pinm_grp_memory_drop(struct pinm_grp_memory *memory);

static inline struct pinm_range pinm_grp_bytes_of(const pinmem_grp *grp, int rank) {
    return (struct pinm_range){grp->memory.offsets[rank], grp->memory.offsets[rank + 1]};
}

/* The rank that holds an offset below the total. */
static inline int pinm_grp_owner_of(const pinmem_grp *grp, uint64_t offset) {
    int low = 0, high = grp->n;
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (grp->memory.offsets[middle] <= offset) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

#endif
