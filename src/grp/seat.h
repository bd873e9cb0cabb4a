/* Each thread that locks in a group has a seat there, and holds the seat's robust mutex, so that its death shows. */
#ifndef PINM_GRP_SEAT_H
#define PINM_GRP_SEAT_H

#include "src/grp/group.h"
#include "src/os/thread_exit.h"

/* A thread's own record of one of its seats. */
struct pinm_grp_thread {
    pinmem_grp *grp;
    struct pinm_grp_thread *next;
    struct pinm_grp_seat *seat;
    uint32_t number;
    uint32_t quick_used; /* a bit for each of the seat's quick claims */
    size_t slow_held;    /* its claims in the table, or on the boards */
    bool bystander;      /* its last request in the table found waiters, and nobody in its own way */
};

extern PINM_THREAD_LOCAL struct pinm_grp_thread *pinm_grp_threads;

/* NULL if this thread has no seat there, as in a forked child or for a NULL group. */
static inline struct pinm_grp_thread *pinm_seat_find(const pinmem_grp *grp) {
    struct pinm_grp_thread *thread = pinm_grp_threads;
    while (thread && __builtin_expect(thread->grp != grp, 0)) thread = thread->next;
    return thread;
}

/* Finds this thread's seat, or takes one. */
pinmem_status pinm_seat_take(pinmem_grp *grp, struct pinm_grp_thread **thread);

/* Whether this thread holds a range in any group. */
static inline bool pinm_seat_holding(void) {
    for (const struct pinm_grp_thread *thread = pinm_grp_threads; thread; thread = thread->next) {
        if (thread->quick_used || thread->slow_held) return true;
    }
    return false;
}

/* Gives up this thread's seats in groups that are closed. No other thread can do it: a robust mutex is linked into a
 * list of its holder's, which would break if the mutex were unmapped. */
void pinm_seat_leave_closed(void);

/* In a forked child, which holds none of its parent's mutexes. */
void pinm_seat_forget(void);

#endif
