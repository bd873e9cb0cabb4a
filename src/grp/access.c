/* The calls that reach a group's bytes. Each tries the latches inline, and leaves every other case, errors included, to
 * one slow function. */
#include "src/grp/latch.h"
#include "src/grp/move.h"
#include "src/grp/queue.h"
#include "src/grp/remote.h"
#include "src/grp/request.h"
#include "src/os/error.h"

#define ACCESS_SLOW static __attribute__((noinline))

/* What an obtain of no bytes gives. */
static char access_nothing;

static const char *const access_kinds[] = {"readonly", "writeonly", "readwrite"};

static inline bool access_inside(const pinmem_grp *grp, uint64_t offset, uint64_t size) {
    return offset <= grp->memory.total && size <= grp->memory.total - offset;
}

static pinmem_status access_check(const pinmem_grp *grp, uint64_t offset, uint64_t size) {
    pinmem_status status = pinm_grp_check(grp);
    if (status || access_inside(grp, offset, size)) return status;
    return PINM_FAIL(PINMEM_ERR_RANGE,
                     "%" PRIu64 " bytes at offset %" PRIu64 " are outside the group, which has %" PRIu64 "%s", size,
                     offset, grp->memory.total, grp->epoch ? "" : "; call pinmem_grp_set_localsize first");
}

/* This thread, with the range locked in its quick claim `slot`, or NULL. */
PINM_LATCH_INLINE struct pinm_grp_thread *access_try(pinmem_grp *grp, uint64_t offset, uint64_t size, bool writes,
                                                     unsigned *slot) {
    struct pinm_grp_thread *thread = pinm_seat_find(grp);
    if (__builtin_expect(!thread || grp->cluster || !access_inside(grp, offset, size), 0)) return NULL;
    struct pinm_range range = {offset, offset + size};
    *slot = pinm_latch_slot(thread);
    return __builtin_expect(pinm_latch_suits(*slot, range) && pinm_latch_try(thread, *slot, range, writes), 1) ? thread
                                                                                                               : NULL;
}

PINM_LATCH_INLINE bool access_move_quickly(pinmem_grp *grp, enum pinm_move move, uint64_t offset, size_t size,
                                           void *buffer) {
    unsigned slot;
    struct pinm_grp_thread *thread = access_try(grp, offset, size, move != PINM_MOVE_GET, &slot);
    if (!thread) return false;
    pinm_move_bytes(grp, move, grp->memory.base + offset, buffer, size);
    pinm_latch_release(thread, slot, (struct pinm_range){offset, offset + size});
    return true;
}

ACCESS_SLOW pinmem_status access_move(pinmem_grp *grp, enum pinm_move move, uint64_t offset, size_t size,
                                      void *buffer) {
    pinmem_status status = access_check(grp, offset, size);
    if (status || !size) return status;
    if (!buffer) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the buffer for %zu bytes is NULL", size);
    struct pinm_grp_thread *thread;
    if ((status = pinm_seat_take(grp, &thread))) return status;
    struct pinm_range range = {offset, offset + size};
    if (grp->cluster) return pinm_remote_move(thread, move, range, buffer);

    unsigned slot;
    if ((status = pinm_queue_lock(thread, range, move != PINM_MOVE_GET, &slot))) return status;
    pinm_move_bytes(grp, move, grp->memory.base + offset, buffer, size);
    if (slot < PINM_GRP_QUICK_CLAIMS) {
        pinm_latch_release(thread, slot, range);
    } else {
        pinm_table_release(&grp->node, thread->number, range);
    }
    return PINMEM_OK;
}

pinmem_status pinmem_grp_get(pinmem_grp *grp, uint64_t offset, size_t size, void *dest) {
    if (dest && access_move_quickly(grp, PINM_MOVE_GET, offset, size, dest)) return PINMEM_OK;
    return access_move(grp, PINM_MOVE_GET, offset, size, dest);
}

pinmem_status pinmem_grp_put(pinmem_grp *grp, uint64_t offset, size_t size, const void *source) {
    if (source && access_move_quickly(grp, PINM_MOVE_PUT, offset, size, (void *)source)) return PINMEM_OK;
    return access_move(grp, PINM_MOVE_PUT, offset, size, (void *)source);
}

/* `node` is the rank within whose bytes the offset counts, or -1 for the whole group. */
ACCESS_SLOW pinmem_status access_sum_refuse(const pinmem_grp *grp, uint64_t doffset, size_t count, int node) {
    pinmem_status status = pinm_grp_check(grp);
    if (status) return status;
    for (int rank = 0; rank < grp->n; rank++) {
        if (pinmem_grp_size(grp, rank) % sizeof(double) == 0) continue;
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "a sum needs every rank's size to be a multiple of 8, and rank %d has %zu bytes", rank,
                         pinmem_grp_size(grp, rank));
    }
    char whole[32] = "the group";
    if (node >= 0) (void)snprintf(whole, sizeof whole, "rank %d", node);
    return PINM_FAIL(
        PINMEM_ERR_RANGE,
        "%zu doubles at index %" PRIu64 " are outside %s, which has %" PRIu64 "; a sum counts in doubles, not bytes",
        count, doffset, whole, (node < 0 ? grp->memory.total : pinmem_grp_size(grp, node)) / sizeof(double));
}

PINM_LATCH_INLINE pinmem_status access_sum(pinmem_grp *grp, const double *data, uint64_t doffset, size_t count,
                                           int node) {
    struct pinm_range whole = node < 0 ? (struct pinm_range){0, grp->memory.total} : pinm_grp_bytes_of(grp, node);
    uint64_t doubles = (whole.end - whole.start) / sizeof(double);
    if (!grp->memory.doubles || doffset > doubles || count > doubles - doffset)
        return access_sum_refuse(grp, doffset, count, node);
    uint64_t offset = whole.start + doffset * sizeof(double);
    size_t size = count * sizeof(double);
    if (data && access_move_quickly(grp, PINM_MOVE_SUM, offset, size, (void *)data)) return PINMEM_OK;
    return access_move(grp, PINM_MOVE_SUM, offset, size, (void *)data);
}

pinmem_status pinmem_grp_sum_reduction(pinmem_grp *grp, const double *data, uint64_t doffset, size_t count) {
    return grp ? access_sum(grp, data, doffset, count, -1) : pinm_grp_check(grp);
}

pinmem_status pinmem_grp_sum_reduction_on_node(pinmem_grp *grp, const double *data, size_t doffset, size_t count,
                                               int node) {
    if (!grp) return pinm_grp_check(grp);
    if (node < -1 || node >= grp->n) {
        return PINM_FAIL(PINMEM_ERR_RANGE, "node is %d; give a rank from 0 to %d, or -1 for the caller", node,
                         grp->n - 1);
    }
    return access_sum(grp, data, doffset, count, node < 0 ? grp->me : node);
}

/* Quick claims first: damage is in the table before it leaves one of those. */
static pinmem_status access_check_damage(const struct pinm_grp_node *node, struct pinm_range range) {
    bool suspect = false;
    for (struct pinm_table_walk walk = pinm_table_walk(node, range); !suspect && pinm_table_next_quick(node, &walk);) {
        suspect = walk.claim.mode == PINM_MODE_WRITE;
    }
    return suspect || pinm_latch_marked(node->control, range) ? pinm_table_check_damage(node, range) : PINMEM_OK;
}

static pinmem_status access_hold(pinmem_grp *grp, struct pinm_range range, void **data) {
    struct pinm_grp_thread *thread;
    pinmem_status status = pinm_seat_take(grp, &thread);
    if (status) return status;
    if (grp->cluster) return pinm_remote_hold(thread, range, data);
    unsigned slot;
    if ((status = pinm_queue_lock(thread, range, true, &slot))) return status;
    if (slot < PINM_GRP_QUICK_CLAIMS) {
        thread->quick_used |= 1U << slot;
    } else {
        thread->slow_held++;
    }
    *data = grp->memory.base + range.start;
    return PINMEM_OK;
}

ACCESS_SLOW pinmem_status access_obtain(pinmem_grp *grp, enum pinm_loan_kind kind, uint64_t offset, size_t size,
                                        void **data) {
    if (!data) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "data is NULL; pass the address of a pointer");
    *data = NULL;
    pinmem_status status = access_check(grp, offset, size);
    if (status) return status;
    struct pinm_range range = {offset, offset + size};
    if (size && kind == PINM_LOAN_READWRITE) return access_hold(grp, range, data);
    if (size && grp->cluster) return pinm_remote_lend(grp, kind, range, data);
    void *bytes = size ? grp->memory.base + offset : &access_nothing;
    if (size) status = access_check_damage(&grp->node, range);
    if (!status) status = pinm_loans_add(&grp->loans, &(struct pinm_loan){bytes, offset, size, kind});
    if (!status) *data = bytes;
    return status;
}

static bool access_unhold(pinmem_grp *grp, const void *data, struct pinm_range range, pinmem_status *status) {
    struct pinm_grp_thread *thread = pinm_seat_find(grp);
    if (!thread) return false;
    if (grp->cluster) return pinm_remote_unhold(thread, data, range, status);
    if (data != grp->memory.base + range.start || !pinm_table_release(&grp->node, thread->number, range)) return false;
    thread->slow_held--;
    return true;
}

ACCESS_SLOW pinmem_status access_release(pinmem_grp *grp, enum pinm_loan_kind kind, const void *data, uint64_t offset,
                                         size_t size) {
    pinmem_status status = pinm_grp_check(grp);
    if (status) return status;
    struct pinm_range range = {offset, offset + size};
    if (size && kind == PINM_LOAN_READWRITE) {
        if (access_inside(grp, offset, size) && access_unhold(grp, data, range, &status)) return status;
    } else if (pinm_loans_remove(&grp->loans, &(struct pinm_loan){data, offset, size, kind})) {
        return size && grp->cluster ? pinm_remote_return(grp, kind, range, (void *)data) : PINMEM_OK;
    }
    return pinm_claim_fail_release(access_kinds[kind], offset, size);
}

pinmem_status pinmem_grp_obtain_readonly(pinmem_grp *grp, uint64_t offset, size_t size, const void **data) {
    return access_obtain(grp, PINM_LOAN_READONLY, offset, size, (void **)data);
}

pinmem_status pinmem_grp_obtain_writeonly(pinmem_grp *grp, uint64_t offset, size_t size, void **data) {
    return access_obtain(grp, PINM_LOAN_WRITEONLY, offset, size, data);
}

pinmem_status pinmem_grp_obtain_readwrite(pinmem_grp *grp, uint64_t offset, size_t size, void **data) {
    unsigned slot;
    struct pinm_grp_thread *thread = data ? access_try(grp, offset, size, true, &slot) : NULL;
    if (!thread) return access_obtain(grp, PINM_LOAN_READWRITE, offset, size, data);
    thread->quick_used |= 1U << slot;
    *data = grp->memory.base + offset;
    return PINMEM_OK;
}

pinmem_status pinmem_grp_release_readonly(pinmem_grp *grp, const void *data, uint64_t offset, size_t size) {
    return access_release(grp, PINM_LOAN_READONLY, data, offset, size);
}

pinmem_status pinmem_grp_release_writeonly(pinmem_grp *grp, void *data, uint64_t offset, size_t size) {
    return access_release(grp, PINM_LOAN_WRITEONLY, data, offset, size);
}

pinmem_status pinmem_grp_release_readwrite(pinmem_grp *grp, void *data, uint64_t offset, size_t size) {
    struct pinm_grp_thread *thread = pinm_seat_find(grp);
    for (uint32_t used = thread ? thread->quick_used : 0; used; used &= used - 1) {
        unsigned slot = (unsigned)__builtin_ctz(used);
        const struct pinm_grp_quick *quick = &thread->seat->quick[slot];
        struct pinm_range range = {offset, offset + size};
        if (atomic_load_explicit(&quick->start, memory_order_relaxed) == range.start &&
            atomic_load_explicit(&quick->end, memory_order_relaxed) == range.end && data == grp->memory.base + offset) {
            thread->quick_used &= ~(1U << slot);
            pinm_latch_release(thread, slot, range);
            return PINMEM_OK;
        }
    }
    return access_release(grp, PINM_LOAN_READWRITE, data, offset, size);
}

pinmem_status pinmem_grp_clear_damage(pinmem_grp *grp, uint64_t offset, size_t size) {
    pinmem_status status = access_check(grp, offset, size);
    if (status || !size) return status;
    struct pinm_range range = {offset, offset + size};
    return grp->cluster ? pinm_request_clear_damage(grp, range) : pinm_table_clear_damage(&grp->node, range);
}
