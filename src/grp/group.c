/* Opening and closing a group, its collectives, and its figures. */
#include "src/grp/group.h"

#include <stdlib.h>
#include <string.h>

#include <pinmem/backend.h>

#include "src/grp/board.h"
#include "src/grp/cluster.h"
#include "src/grp/join.h"
#include "src/grp/list.h"
#include "src/grp/remote.h"
#include "src/grp/seat.h"
#include "src/grp/table.h"
#include "src/os/error.h"
#include "src/os/sized.h"
#include "src/os/trace.h"

static pinmem_status group_read_options(const pinmem_grp_options *given, size_t size, pinmem_grp_options *options) {
    pinm_sized_copy(options, sizeof *options, given, size);
    if (options->flags > PINMEM_GRP_NO_PIN) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "flags is %#x; give PINMEM_GRP_PIN, PINMEM_GRP_NO_PIN or 0",
                         options->flags);
    }
    if (options->ranks_per_node < 0) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "ranks_per_node is %d; give a count, or 0 for whole machines",
                         options->ranks_per_node);
    }
    if (!options->join_timeout_ms) options->join_timeout_ms = 60 * 1000;
    if (!options->staging_bytes) options->staging_bytes = (size_t)4 << 30;
    return PINMEM_OK;
}

pinmem_status pinm_grp_new(const char *name, const pinmem_grp_options *options, size_t options_size, int rank,
                           int nranks, pinmem_grp **grp) {
    pinmem_grp_options read;
    pinmem_status status = group_read_options(options, options_size, &read);
    if (!status) status = pinm_trace_start();
    if (status) return status;
    pinmem_grp *made = *grp = aligned_alloc(alignof(pinmem_grp), sizeof *made);
    if (!made) return PINM_FAIL_METADATA("a group");
    *made = (pinmem_grp){.memory = {.doubles = true, .offsets = calloc(2 * (size_t)nranks + 1, sizeof(uint64_t))},
                         .sum = pinm_sum_choose(512),
                         .node = {.control_fd = -1, .data_fd = -1},
                         .patience = {.timeout_ms = read.wait_timeout_ms},
                         .me = rank,
                         .n = nranks,
                         .options = read,
                         .pins = read.flags ? read.flags == PINMEM_GRP_PIN : strcmp(PINMEM_BACKEND_NAME, "host") != 0,
                         .name = strdup(name),
                         .references = 1,
                         .listener = -1};
    pinm_loans_init(&made->loans);
    if (!made->name || !made->memory.offsets) return PINM_FAIL_METADATA("a group");
    made->memory.places = made->memory.offsets + nranks + 1;
    return pinm_grp_list_add(made);
}

pinmem_status pinm_grp_join(pinmem_grp *grp, const char *key, int rank, int nranks, size_t annex_bytes) {
    grp->node.rank = rank;
    grp->node.size = nranks;
    grp->node.annex_bytes = annex_bytes;
    grp->node.patience = &grp->patience;
    return pinm_join(&grp->node, key, grp->options.join_timeout_ms, &grp->listener);
}

void pinm_grp_unreference(pinmem_grp *grp) {
    /* Pairs with itself: the last to let go sees what the others did. */
    if (atomic_fetch_sub_explicit(&grp->references, 1, memory_order_acq_rel) != 1) return;
    pinm_control_unmap(&grp->node);
    free(grp);
}

/* A forked child leaves alone whatever another thread of its parent may have been changing. */
static void group_dispose(pinmem_grp *grp) {
    if (grp->node.control) pinm_barrier_end(&grp->node, PINM_END_LEFT, grp->me, 0);
    pinm_grp_list_remove(grp);
    if (!grp->forked) {
        if (grp->cluster) pinm_cluster_destroy(grp);
        if (grp->wire.calls) grp->wire.calls->close(&grp->wire);
        pinm_loans_destroy(&grp->loans);
    }
    pinm_grp_memory_drop(&grp->memory);
    free(grp->name);
    atomic_store_explicit(&grp->closed, true, memory_order_relaxed);
    pinm_seat_leave_closed();
    pinm_grp_unreference(grp);
}

pinmem_status pinm_grp_finish_open(pinmem_grp *grp, pinmem_status status, pinmem_grp **out) {
    if (status) {
        if (grp) group_dispose(grp);
        return status;
    }
    pinm_grp_list_lock();
    grp->open = true;
    pinm_grp_list_unlock();
    *out = grp;
    return PINMEM_OK;
}

pinmem_status pinm_grp_open_at(const char *name, const char *key, int rank, int nranks,
                               const pinmem_grp_options *options, size_t options_size, pinmem_grp **grp) {
    if (!grp) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "grp is NULL; pass the address of a pointer");
    *grp = NULL;
    if (!name) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "name is NULL; give all ranks the same text");
    if (nranks < 1 || nranks > PINM_GRP_MAX_RANKS) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "nranks is %d; a node takes from 1 to %d ranks", nranks,
                         PINM_GRP_MAX_RANKS);
    }
    if (rank < 0 || rank >= nranks)
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "rank is %d; give one from 0 to %d", rank, nranks - 1);
    pinmem_grp *made = NULL;
    pinmem_status status = pinm_grp_new(name, options, options_size, rank, nranks, &made);
    if (!status) status = pinm_grp_join(made, key, rank, nranks, 0);
    return pinm_grp_finish_open(made, status, grp);
}

pinmem_status pinmem_grp_open_sized(const char *name, int rank, int nranks, const pinmem_grp_options *options,
                                    size_t size, pinmem_grp **grp) {
    return pinm_grp_open_at(name, name, rank, nranks, options, size, grp);
}

pinmem_status pinm_grp_check_caller(const pinmem_grp *grp) {
    if (!grp) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "grp is NULL; pass a group that is open");
    if (grp->forked)
        return PINM_FAIL(PINMEM_ERR_FORKED, "a forked child is no rank of its parent's group; open a new one");
    return grp->cluster ? pinm_cluster_check(grp) : PINMEM_OK;
}

pinmem_status pinm_grp_check(const pinmem_grp *grp) {
    pinmem_status status = pinm_grp_check_caller(grp);
    return status || !grp->cluster ? status : pinm_vote_wire_status(&grp->wire);
}

pinmem_status pinm_grp_vote(pinmem_grp *grp, enum pinm_collective call, pinmem_status status, uint64_t value,
                            uint64_t *values) {
    if (grp->cluster)
        return pinm_cluster_vote(grp,
                                 &(struct pinm_vote){.call = call, .status = status, .value = value, .values = values});
    return pinm_barrier_vote(&grp->node, call, &grp->patience, status, value, values);
}

pinmem_status pinm_grp_check_idle(pinmem_grp *grp, enum pinm_collective call) {
    struct pinm_range range;
    if (!pinm_loans_any(&grp->loans, &range) &&
        !(grp->cluster ? pinm_remote_held(grp, &range) : pinm_table_held_by_rank(&grp->node, &range))) {
        return PINMEM_OK;
    }
    return PINM_FAIL(PINMEM_ERR_BUSY, PINM_RANGE_FORMAT " are still obtained; release them before %s",
                     PINM_RANGE_VALUES(range), pinm_collective_name(call));
}

pinmem_status pinmem_grp_close(pinmem_grp *grp) {
    if (!grp) return PINMEM_OK;
    pinmem_status status = PINMEM_OK;
    if (!grp->forked && grp->wire.calls && !grp->wire.calls->finalized()) {
        const char *refusal = grp->wire.calls->refusal(&grp->wire);
        if (refusal) return PINM_FAIL(PINMEM_ERR_UNSUPPORTED, "%s", refusal);
        status = pinm_grp_vote(grp, PINM_CALL_CLOSE, pinm_grp_check_idle(grp, PINM_CALL_CLOSE), 0, NULL);
    } else if (!grp->forked) {
        status = pinm_grp_check_idle(grp, PINM_CALL_CLOSE);
    }
    if (!status) group_dispose(grp);
    return status;
}

pinmem_status pinmem_grp_sync(pinmem_grp *grp) {
    pinmem_status status = pinm_grp_check_caller(grp);
    if (status) return status;
    return grp->cluster ? pinm_remote_sync(grp) : pinm_barrier_wait(&grp->node, PINM_CALL_SYNC, &grp->patience);
}

pinmem_status pinmem_grp_catchup(pinmem_grp *grp) {
    pinmem_status status = pinm_grp_check(grp);
    if (!status && grp->patience.progress) grp->patience.progress(grp->patience.link);
    return status;
}

pinmem_status pinmem_grp_counter_next(pinmem_grp *grp, uint64_t *ticket) {
    pinmem_status status = pinm_grp_check(grp);
    if (status) return status;
    if (!ticket) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "ticket is NULL; pass the address of a uint64_t");
    if (grp->cluster) return pinm_board_count(grp, ticket);
    /* Pairs with itself, so that whoever draws the last ticket sees what the others did before theirs. */
    *ticket = atomic_fetch_add_explicit(&grp->node.control->counters[grp->counter_side], 1, memory_order_acq_rel);
    return PINMEM_OK;
}

/* Rank 0 zeroes the idle counter first, so a reset that fails has changed nothing. */
pinmem_status pinmem_grp_counter_reset(pinmem_grp *grp) {
    pinmem_status status = pinm_grp_check_caller(grp);
    if (status) return status;
    if (grp->me == 0 && grp->cluster) {
        pinm_board_zero_counter(grp, !grp->counter_side);
    } else if (grp->me == 0) {
        atomic_store_explicit(&grp->node.control->counters[!grp->counter_side], 0, memory_order_relaxed);
    }
    status = pinm_grp_vote(grp, PINM_CALL_RESET, PINMEM_OK, 0, NULL);
    if (!status) grp->counter_side = !grp->counter_side;
    return status;
}

int pinmem_grp_me(const pinmem_grp *grp) {
    return grp ? grp->me : -1;
}

int pinmem_grp_n(const pinmem_grp *grp) {
    return grp ? grp->n : -1;
}

int pinmem_grp_local_rank(const pinmem_grp *grp) {
    return grp ? grp->node.rank : -1;
}

int pinmem_grp_owner(const pinmem_grp *grp, uint64_t offset) {
    return grp && offset < grp->memory.total ? pinm_grp_owner_of(grp, offset) : -1;
}

void *pinmem_grp_localdata(pinmem_grp *grp) {
    return pinmem_grp_localsize(grp) ? grp->memory.base + grp->memory.places[grp->me] : NULL;
}

size_t pinmem_grp_localsize(const pinmem_grp *grp) {
    return pinmem_grp_size(grp, pinmem_grp_me(grp));
}

size_t pinmem_grp_size(const pinmem_grp *grp, int rank) {
    return grp && rank >= 0 && rank < grp->n ? grp->memory.offsets[rank + 1] - grp->memory.offsets[rank] : 0;
}

uint64_t pinmem_grp_offset(const pinmem_grp *grp, int rank) {
    return grp && rank >= 0 && rank <= grp->n ? grp->memory.offsets[rank] : 0;
}

uint64_t pinmem_grp_totalsize(const pinmem_grp *grp) {
    return grp ? grp->memory.total : 0;
}
