#include "src/grp/remote.h"

#include <stdlib.h>

#include "src/grp/cluster.h"
#include "src/grp/request.h"
#include "src/os/error.h"

/* A readwrite obtain. It is listed from before its sums are settled, and a sum into listed bytes is not logged. So no
 * logged sum ever waits for its own rank. */
struct pinm_hold {
    struct pinm_hold *next;
    struct pinm_range range;
    const struct pinm_grp_thread *thread;
    void *data;
    struct pinm_request request;
};

static char *remote_address(const pinmem_grp *grp, int owner, uint64_t offset) {
    return grp->memory.base + grp->memory.places[owner] + (offset - grp->memory.offsets[owner]);
}

/* The bytes themselves, if all their owners are on this node. They are then in one piece there. */
static char *remote_shared(const pinmem_grp *grp, struct pinm_range range) {
    struct pinm_parts parts = pinm_parts_of(grp, range);
    int first = parts.owner + 1;
    while (pinm_parts_next(grp, &parts)) {
        if (!pinm_cluster_near(grp, parts.owner)) return NULL;
    }
    return remote_address(grp, first, range.start);
}

static pinmem_status remote_transfer(pinmem_grp *grp, enum pinm_move move, struct pinm_range range, char *buffer) {
    struct pinm_wire *wire = &grp->wire;
    for (struct pinm_parts parts = pinm_parts_of(grp, range); pinm_parts_next(grp, &parts);) {
        char *part = buffer + (parts.range.start - range.start);
        uint64_t size = parts.range.end - parts.range.start;
        struct pinm_wire_place place = pinm_cluster_where(grp, parts.owner, parts.range.start);
        if (pinm_cluster_near(grp, parts.owner)) {
            pinm_move_bytes(grp, move, remote_address(grp, parts.owner, parts.range.start), part, size);
        } else if (move == PINM_MOVE_GET && pinm_range_same(parts.range, range)) {
            wire->calls->fetch(wire, place, part, size);
            return pinm_vote_wire_status(wire);
        } else if (move == PINM_MOVE_GET) {
            wire->calls->get(wire, place, part, size);
        } else if (move == PINM_MOVE_PUT) {
            wire->calls->put(wire, place, part, size);
        } else {
            wire->calls->add_doubles(wire, place, &(struct pinm_range){0, size}, 1, (const double *)part);
        }
    }
    for (struct pinm_parts parts = pinm_parts_of(grp, range); pinm_parts_next(grp, &parts);) {
        if (!pinm_cluster_near(grp, parts.owner)) wire->calls->flush(wire, grp->memory.window, parts.owner);
    }
    return pinm_vote_wire_status(wire);
}

/* The link to a hold on some of these bytes by this thread, or for NULL by any. The caller has the mutex. */
static struct pinm_hold **remote_find(struct pinm_cluster *cluster, const struct pinm_grp_thread *thread,
                                      struct pinm_range range) {
    struct pinm_hold **link = &cluster->holds;
    while (*link && !((!thread || (*link)->thread == thread) && pinm_range_overlap((*link)->range, range)))
        link = &(*link)->next;
    return link;
}

static struct pinm_hold *remote_own(const struct pinm_grp_thread *thread, struct pinm_range range) {
    if (!thread->slow_held) return NULL;
    struct pinm_cluster *cluster = thread->grp->cluster;
    pthread_mutex_lock(&cluster->mutex);
    struct pinm_hold *hold = *remote_find(cluster, thread, range);
    pthread_mutex_unlock(&cluster->mutex);
    return hold;
}

static pinmem_status remote_check_own(const struct pinm_grp_thread *thread, struct pinm_range range) {
    const struct pinm_hold *own = remote_own(thread, range);
    return own ? pinm_claim_fail_held(range, own->range) : PINMEM_OK;
}

static bool remote_may_have_damage(const pinmem_grp *grp) {
    return pinm_board_alarms(grp) != atomic_load_explicit(&grp->cluster->all_clear, memory_order_relaxed);
}

static bool remote_log_sum(pinmem_grp *grp, struct pinm_range range, const double *terms) {
    struct pinm_cluster *cluster = grp->cluster;
    int owner = pinm_grp_owner_of(grp, range.start);
    if (range.end - range.start > PINM_COMBINE_LARGEST || range.end > grp->memory.offsets[owner + 1] ||
        pinm_cluster_near(grp, owner) || remote_may_have_damage(grp)) {
        return false;
    }
    pthread_mutex_lock(&cluster->mutex);
    bool logged = !*remote_find(cluster, NULL, range) && pinm_combine_add(grp, owner, range, terms);
    pthread_mutex_unlock(&cluster->mutex);
    return logged;
}

pinmem_status pinm_remote_move(struct pinm_grp_thread *thread, enum pinm_move move, struct pinm_range range,
                               void *buffer) {
    static const enum pinm_claim_mode modes[] = {
        [PINM_MOVE_GET] = PINM_MODE_READ, [PINM_MOVE_PUT] = PINM_MODE_WRITE, [PINM_MOVE_SUM] = PINM_MODE_ACCUMULATE};
    pinmem_grp *grp = thread->grp;
    if (move == PINM_MOVE_SUM && remote_log_sum(grp, range, buffer)) return PINMEM_OK;
    struct pinm_request request;
    pinmem_status status = remote_check_own(thread, range);
    if (!status && move != PINM_MOVE_SUM && !remote_shared(grp, range)) status = pinm_combine_settle(grp, range);
    if (!status) status = pinm_request_lock(grp, &request, range, modes[move]);
    if (status) return status;
    status = remote_transfer(grp, move, range, buffer);
    pinm_request_release(grp, &request);
    return status;
}

/* The shared bytes, or a buffer for a copy of them that this rank's sums have reached. */
static pinmem_status remote_view(pinmem_grp *grp, struct pinm_range range, void **data, bool *copy) {
    *copy = !(*data = remote_shared(grp, range));
    if (!*copy) return PINMEM_OK;
    pinmem_status status = pinm_combine_settle(grp, range);
    return status ? status : pinm_staging_take(&grp->cluster->staging, range.end - range.start, data);
}

static pinmem_status remote_drop_view(pinmem_grp *grp, struct pinm_range range, void *data) {
    return remote_shared(grp, range) ? PINMEM_OK
                                     : pinm_staging_give(&grp->cluster->staging, data, range.end - range.start);
}

/* If the buffer cannot be freed, as under a capture, the obtain stands, and the release can be made again. */
static pinmem_status remote_end_view(pinmem_grp *grp, struct pinm_range range, void *data, bool written) {
    pinmem_status status =
        written && !remote_shared(grp, range) ? remote_transfer(grp, PINM_MOVE_PUT, range, data) : PINMEM_OK;
    return status ? status : remote_drop_view(grp, range, data);
}

pinmem_status pinm_remote_lend(pinmem_grp *grp, enum pinm_loan_kind kind, struct pinm_range range, void **data) {
    void *view;
    bool copy;
    pinmem_status status = pinm_request_check_damage(grp, range, remote_may_have_damage(grp));
    if (status || (status = remote_view(grp, range, &view, &copy))) return status;
    if (copy) status = remote_transfer(grp, PINM_MOVE_GET, range, view);
    if (!status)
        status = pinm_loans_add(&grp->loans, &(struct pinm_loan){view, range.start, range.end - range.start, kind});
    if (status) {
        (void)remote_drop_view(grp, range, view);
    } else {
        *data = view;
    }
    return status;
}

pinmem_status pinm_remote_return(pinmem_grp *grp, enum pinm_loan_kind kind, struct pinm_range range, void *data) {
    pinmem_status status = remote_end_view(grp, range, data, kind == PINM_LOAN_WRITEONLY);
    if (status)
        (void)pinm_loans_add(&grp->loans, &(struct pinm_loan){data, range.start, range.end - range.start, kind});
    return status;
}

static void remote_unlist(struct pinm_cluster *cluster, struct pinm_hold *hold) {
    pthread_mutex_lock(&cluster->mutex);
    *remote_find(cluster, hold->thread, hold->range) = hold->next;
    pthread_mutex_unlock(&cluster->mutex);
    free(hold);
}

static pinmem_status remote_fill(pinmem_grp *grp, struct pinm_hold *hold) {
    bool copy;
    pinmem_status status = remote_view(grp, hold->range, &hold->data, &copy);
    if (status) return status;
    status = pinm_request_lock(grp, &hold->request, hold->range, PINM_MODE_WRITE);
    if (!status && copy && (status = remote_transfer(grp, PINM_MOVE_GET, hold->range, hold->data)))
        pinm_request_release(grp, &hold->request);
    if (status) (void)remote_drop_view(grp, hold->range, hold->data);
    return status;
}

pinmem_status pinm_remote_hold(struct pinm_grp_thread *thread, struct pinm_range range, void **data) {
    struct pinm_cluster *cluster = thread->grp->cluster;
    pinmem_status status = remote_check_own(thread, range);
    if (status) return status;
    struct pinm_hold *hold = malloc(sizeof *hold);
    if (!hold) return PINM_FAIL_METADATA("the record of an obtain");
    hold->range = range;
    hold->thread = thread;
    pthread_mutex_lock(&cluster->mutex);
    hold->next = cluster->holds;
    cluster->holds = hold;
    pthread_mutex_unlock(&cluster->mutex);
    if ((status = remote_fill(thread->grp, hold))) {
        remote_unlist(cluster, hold);
        return status;
    }
    thread->slow_held++;
    *data = hold->data;
    return PINMEM_OK;
}

bool pinm_remote_unhold(struct pinm_grp_thread *thread, const void *data, struct pinm_range range,
                        pinmem_status *status) {
    struct pinm_hold *hold = remote_own(thread, range);
    if (!hold || hold->data != data || !pinm_range_same(hold->range, range)) return false;
    if ((*status = remote_end_view(thread->grp, range, hold->data, true))) return true;
    pinm_request_release(thread->grp, &hold->request);
    thread->slow_held--;
    remote_unlist(thread->grp->cluster, hold);
    return true;
}

/* A process that exits takes the job with it, and must not wait for the others first. This runs before the hooks of
 * thread_exit.h. */
static _Atomic bool remote_exiting;
__attribute__((destructor(102))) static void remote_note_exit(void) {
    atomic_store_explicit(&remote_exiting, true, memory_order_relaxed);
}

void pinm_remote_abandon(struct pinm_grp_thread *thread) {
    pinmem_grp *grp = thread->grp;
    if (atomic_load_explicit(&remote_exiting, memory_order_relaxed) || grp->wire.calls->refusal(&grp->wire)) return;
    for (; thread->slow_held; thread->slow_held--) {
        struct pinm_hold *hold = remote_own(thread, (struct pinm_range){0, UINT64_MAX});
        pinm_request_abandon(grp, &hold->request);
        (void)remote_drop_view(grp, hold->range, hold->data);
        remote_unlist(grp->cluster, hold);
    }
    pinm_board_raise_alarm(grp);
}

bool pinm_remote_held(pinmem_grp *grp, struct pinm_range *range) {
    pthread_mutex_lock(&grp->cluster->mutex);
    const struct pinm_hold *hold = grp->cluster->holds;
    if (hold) *range = hold->range;
    pthread_mutex_unlock(&grp->cluster->mutex);
    return hold;
}

static void remote_order_memory(pinmem_grp *grp) {
    if (grp->memory.window) grp->wire.calls->sync(&grp->wire, grp->memory.window);
}

/* It also finds out whether all damage has been cleared. An owner may have looked at its board before an alarm that is
 * new, so that takes one more sync. */
pinmem_status pinm_remote_sync(pinmem_grp *grp) {
    struct pinm_cluster *cluster = grp->cluster;
    struct pinm_vote vote = {.call = PINM_CALL_SYNC};
    if (grp->memory.total) vote.status = pinm_combine_settle(grp, (struct pinm_range){0, grp->memory.total});
    pthread_mutex_lock(&cluster->mutex);
    struct pinm_range lost = cluster->combiner.lost;
    pthread_mutex_unlock(&cluster->mutex);
    uint64_t alarms = pinm_board_alarms(grp);
    vote.flag = alarms != cluster->alarms_synced || pinm_request_any_damage(grp);
    if (!vote.status && !pinm_range_empty(lost)) {
        vote.status = PINM_FAIL(PINMEM_ERR_DAMAGED,
                                "a sum into " PINM_RANGE_FORMAT
                                " was dropped, because some of them are damaged; call "
                                "pinmem_grp_clear_damage, and write them again",
                                PINM_RANGE_VALUES(lost));
    }
    remote_order_memory(grp);
    pinmem_status status = pinm_cluster_vote(grp, &vote);
    remote_order_memory(grp);
    if (!status) {
        cluster->alarms_synced = alarms;
        if (!vote.flag) atomic_store_explicit(&cluster->all_clear, alarms, memory_order_relaxed);
    } else if (status == PINMEM_ERR_DAMAGED) {
        pthread_mutex_lock(&cluster->mutex);
        if (pinm_range_same(lost, cluster->combiner.lost)) cluster->combiner.lost = (struct pinm_range){0, 0};
        pthread_mutex_unlock(&cluster->mutex);
    }
    return status;
}

void pinm_remote_renew(pinmem_grp *grp) {
    pinm_combine_destroy(&grp->cluster->combiner);
    grp->cluster->alarms_synced = 0;
    atomic_store_explicit(&grp->cluster->all_clear, 0, memory_order_relaxed);
    pinm_board_wipe(grp);
}
