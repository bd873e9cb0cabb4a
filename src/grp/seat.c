#include "src/grp/seat.h"

#include <stdlib.h>

#include "src/grp/remote.h"
#include "src/grp/table.h"
#include "src/os/error.h"

PINM_THREAD_LOCAL struct pinm_grp_thread *pinm_grp_threads;
static PINM_THREAD_LOCAL struct pinm_thread_exit seat_exit_hook;

/* On one node, whoever next tries the seat empties it. This thread cannot, since a signal handler may be ending it in
 * the middle of a call, even under the table's mutex. One that still holds a range keeps its cluster from closing. */
static void seat_leave(struct pinm_grp_thread **link) {
    struct pinm_grp_thread *thread = *link;
    pinmem_grp *grp = thread->grp;
    if (thread->slow_held && grp->cluster) pinm_remote_abandon(thread);
    pthread_mutex_unlock(&thread->seat->alive);
    *link = thread->next;
    free(thread);
    pinm_grp_unreference(grp);
}

static void seat_leave_all(struct pinm_thread_exit *hook) {
    hook->run = NULL;
    while (pinm_grp_threads) seat_leave(&pinm_grp_threads);
}

void pinm_seat_leave_closed(void) {
    for (struct pinm_grp_thread **link = &pinm_grp_threads; *link;) {
        if (atomic_load_explicit(&(*link)->grp->closed, memory_order_relaxed)) {
            seat_leave(link);
        } else {
            link = &(*link)->next;
        }
    }
}

void pinm_seat_forget(void) {
    while (pinm_grp_threads) {
        struct pinm_grp_thread *thread = pinm_grp_threads;
        pinm_grp_threads = thread->next;
        pinm_grp_unreference(thread->grp);
        free(thread);
    }
}

pinmem_status pinm_seat_take(pinmem_grp *grp, struct pinm_grp_thread **thread) {
    if ((*thread = pinm_seat_find(grp))) return PINMEM_OK;
    pinm_seat_leave_closed();
    if (!seat_exit_hook.run) {
        if (!pinm_thread_exit_add(&seat_exit_hook)) return PINM_FAIL_METADATA("a thread's seat in the group");
        seat_exit_hook.run = seat_leave_all;
    }
    uint32_t number;
    struct pinm_grp_thread *made = aligned_alloc(PINM_GRP_LINE, PINM_GRP_LINE);
    _Static_assert(sizeof *made <= PINM_GRP_LINE, "a thread's record has a cache line to itself");
    if (!made) return PINM_FAIL_METADATA("a thread's seat in the group");
    if (!pinm_table_take_seat(&grp->node, &number)) {
        free(made);
        return PINM_FAIL(PINMEM_ERR_LIMIT,
                         "%u threads on this node use the group already, which is the most; let some end",
                         grp->node.seat_count);
    }
    *made = (struct pinm_grp_thread){
        .grp = grp, .next = pinm_grp_threads, .seat = &grp->node.seats[number], .number = number};
    atomic_fetch_add_explicit(&grp->references, 1, memory_order_relaxed);
    *thread = pinm_grp_threads = made;
    return PINMEM_OK;
}
