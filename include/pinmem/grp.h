/* A MemoryGrp: one address space over the ranks of a job. Offsets run through rank 0's bytes, then rank 1's, and so on,
 * and any range may span ranks.
 *
 * Every call is thread-safe, but one thread of a rank at a time makes the collectives, and nothing of that rank may
 * race with pinmem_grp_set_localsize or pinmem_grp_close. A collective fails on every rank or on none. In a forked
 * child the calls give FORKED, and pinmem_grp_close drops the child's copy. */
#ifndef PINMEM_GRP_H
#define PINMEM_GRP_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pinmem_grp pinmem_grp;

/* With neither flag, a GPU build pins the group's memory and the host build does not. */
enum { PINMEM_GRP_PIN = 1, PINMEM_GRP_NO_PIN = 2 };

/* Zero means the default in every field. */
typedef struct {
    unsigned join_timeout_ms; /* 60 s by default */
    unsigned wait_timeout_ms; /* for locks and collectives; none by default */
    unsigned flags;           /* PINMEM_GRP_PIN or PINMEM_GRP_NO_PIN */
    int ranks_per_node;       /* MPI only: split each machine into nodes of this many ranks */
    size_t staging_bytes;     /* MPI only: the most that a rank's copies of other nodes' bytes take; 4 GiB by default */
} pinmem_grp_options;

/* The options may grow. These take their size from the inline functions below, which are the ones to call. */
PINMEM_API pinmem_status pinmem_grp_open_sized(const char *name, int rank, int nranks,
                                               const pinmem_grp_options *options, size_t size, pinmem_grp **grp);
PINMEM_API pinmem_status pinmem_grp_open_env_sized(const char *name, const pinmem_grp_options *options, size_t size,
                                                   pinmem_grp **grp);

/* Collective. Joins up to 1,024 processes or threads of one user on one machine. The name is any text, and is free
 * again once all have joined. A duplicate rank or a differing nranks is ARGUMENT for all who are joining, a rank that
 * never comes is TIMEOUT, one that dies is PEER_LOST, and a name that another user holds is PERMISSION. */
static inline pinmem_status pinmem_grp_open(const char *name, int rank, int nranks, const pinmem_grp_options *options,
                                            pinmem_grp **grp) {
    return pinmem_grp_open_sized(name, rank, nranks, options, sizeof *options, grp);
}

/* The same, with the rank, the size and a job id for the name from torchrun, Open MPI, MPICH or Slurm. With no launcher
 * it is a group of one. A job on several machines is UNSUPPORTED: see <pinmem/grp_mpi.h>. */
static inline pinmem_status pinmem_grp_open_env(const char *name, const pinmem_grp_options *options, pinmem_grp **grp) {
    return pinmem_grp_open_env_sized(name, options, sizeof *options, grp);
}

/* Leaves the group. It is local, and the others' collectives give PEER_LOST from then on; with MPI it is collective.
 * BUSY while an obtain is not released. Closing NULL succeeds. */
PINMEM_API pinmem_status pinmem_grp_close(pinmem_grp *grp);

/* Collective. Gives this rank `bytes` of new, zeroed memory, which is reserved, so no access to it can fault. The old
 * memory is dropped once the new is secured. BUSY while any rank has an obtain that is not released. */
PINMEM_API pinmem_status pinmem_grp_set_localsize(pinmem_grp *grp, size_t bytes);

/* Collective. Every write and sum made before it is visible to every rank after it. */
PINMEM_API pinmem_status pinmem_grp_sync(pinmem_grp *grp);

/* Lets other ranks' requests make progress. Only MPI needs it, in long stretches of computation. */
PINMEM_API pinmem_status pinmem_grp_catchup(pinmem_grp *grp);

/* Describes the group: its ranks, their bytes, and the ranges that are locked, awaited or damaged. */
PINMEM_API pinmem_status pinmem_grp_print(const pinmem_grp *grp, FILE *out);

/* For a NULL group, or a rank or an offset outside it, these give -1, NULL or 0. */
PINMEM_API int pinmem_grp_me(const pinmem_grp *grp);
PINMEM_API int pinmem_grp_n(const pinmem_grp *grp);
PINMEM_API int pinmem_grp_local_rank(const pinmem_grp *grp); /* within its node, for choosing a GPU */
PINMEM_API int pinmem_grp_owner(const pinmem_grp *grp, uint64_t offset);
PINMEM_API void *pinmem_grp_localdata(pinmem_grp *grp); /* NULL while this rank has no bytes */
PINMEM_API size_t pinmem_grp_localsize(const pinmem_grp *grp);
PINMEM_API size_t pinmem_grp_size(const pinmem_grp *grp, int rank);
PINMEM_API uint64_t pinmem_grp_offset(const pinmem_grp *grp, int rank); /* rank n gives the total size */
PINMEM_API uint64_t pinmem_grp_totalsize(const pinmem_grp *grp);

/* In all that follows, a range outside the group is RANGE, and one with bytes that a rank or a thread died while
 * changing is DAMAGED.
 *
 * An obtain of bytes on the caller's node gives the shared memory itself, and any other a copy. In a group that pins,
 * either lies in one registration. Readonly and writeonly take no lock, and both start with the range's contents.
 *
 * Readwrite, sum and put lock exactly their bytes against each other and against get. Each waits for overlapping
 * holders and, if its thread holds nothing, for earlier overlapping waiters. Bytes that the thread holds itself are
 * DEADLOCK, and on one node so is a cycle of waiting threads. A wait past wait_timeout_ms is TIMEOUT. */
PINMEM_API pinmem_status pinmem_grp_obtain_readonly(pinmem_grp *grp, uint64_t offset, size_t size, const void **data);
PINMEM_API pinmem_status pinmem_grp_obtain_writeonly(pinmem_grp *grp, uint64_t offset, size_t size, void **data);
PINMEM_API pinmem_status pinmem_grp_obtain_readwrite(pinmem_grp *grp, uint64_t offset, size_t size, void **data);

/* Each takes the pointer, offset and size of an obtain of its kind, or gives ARGUMENT. Only the thread that obtained a
 * readwrite range may release it. A copy is not reused before the streams given to pinmem_record_stream are done. */
PINMEM_API pinmem_status pinmem_grp_release_readonly(pinmem_grp *grp, const void *data, uint64_t offset, size_t size);
PINMEM_API pinmem_status pinmem_grp_release_writeonly(pinmem_grp *grp, void *data, uint64_t offset, size_t size);
PINMEM_API pinmem_status pinmem_grp_release_readwrite(pinmem_grp *grp, void *data, uint64_t offset, size_t size);

/* Adds `count` doubles to the group's, which they must not partly overlap. As in MPQC, doffset counts in doubles, and
 * `node` is the rank within whose bytes it counts: -1 is the caller. ARGUMENT if any rank's size is not a multiple
 * of 8. The caller's rank sees the sum at once, and the others by the next sync. */
PINMEM_API pinmem_status pinmem_grp_sum_reduction(pinmem_grp *grp, const double *data, uint64_t doffset, size_t count);
PINMEM_API pinmem_status pinmem_grp_sum_reduction_on_node(pinmem_grp *grp, const double *data, size_t doffset,
                                                          size_t count, int node);

/* Copies out under a read lock, and in under a write lock. */
PINMEM_API pinmem_status pinmem_grp_get(pinmem_grp *grp, uint64_t offset, size_t size, void *dest);
PINMEM_API pinmem_status pinmem_grp_put(pinmem_grp *grp, uint64_t offset, size_t size, const void *source);

/* Hands out 0, 1, 2, ... across the group, each number once. The reset is collective, and no draw may race with it. */
PINMEM_API pinmem_status pinmem_grp_counter_next(pinmem_grp *grp, uint64_t *ticket);
PINMEM_API pinmem_status pinmem_grp_counter_reset(pinmem_grp *grp);

/* Makes the damaged bytes in this range usable again, as they are. */
PINMEM_API pinmem_status pinmem_grp_clear_damage(pinmem_grp *grp, uint64_t offset, size_t size);

#ifdef __cplusplus
}
#endif
#endif
