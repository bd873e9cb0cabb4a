/* The fast way to lock a range on one node, for when nobody else is near it.
 *
 * The thread writes the exact range in a quick claim of its seat, takes the latch of each cell that the range touches,
 * and then reads the marks over it. A claim in the table raises its marks and then reads the latches. All four steps
 * are sequentially consistent, so of two claims that meet at least one sees the other. A busy latch or a raised mark
 * only sends the request to the table, which compares exact ranges. */
#ifndef PINM_GRP_LATCH_H
#define PINM_GRP_LATCH_H

#include "src/grp/seat.h"
#include "src/grp/table.h"

/* Above this, raising marks costs less than taking latches. */
enum { PINM_LATCH_MOST_BYTES = 256 << 10 };

#define PINM_LATCH_INLINE static inline __attribute__((always_inline))

PINM_LATCH_INLINE bool pinm_latch_marked(const struct pinm_grp_control *control, struct pinm_range range) {
    struct pinm_cells cells = pinm_cells_of(range, PINM_GRP_MARK_SHIFT, PINM_GRP_MARKS);
    uint32_t marks = 0;
    do {
        marks |= atomic_load(&control->marks[cells.index]);
    } while (pinm_cells_step(&cells, PINM_GRP_MARKS));
    return marks;
}

/* Drops a quick claim that has the latches of `cells`. Its stores pair with the loads in pinm_table_next_quick and with
 * the next holder's exchange. A waiter that this misses, for want of a fence, looks again before it sleeps long. */
PINM_LATCH_INLINE void pinm_latch_drop(struct pinm_grp_thread *thread, unsigned slot, struct pinm_range range,
                                       struct pinm_cells cells) {
    struct pinm_grp_control *control = thread->grp->node.control;
    atomic_store_explicit(&thread->seat->quick[slot].state, PINM_QUICK_IDLE, memory_order_release);
    for (bool more = cells.count; more; more = pinm_cells_step(&cells, PINM_GRP_LATCHES)) {
        atomic_store_explicit(&control->latches[cells.index].holder, 0, memory_order_release);
    }
    if (__builtin_expect(atomic_load_explicit(&control->waiters, memory_order_relaxed), 0) &&
        pinm_latch_marked(control, range)) {
        pinm_table_wake(&thread->grp->node, range);
    }
}

PINM_LATCH_INLINE void pinm_latch_release(struct pinm_grp_thread *thread, unsigned slot, struct pinm_range range) {
    pinm_latch_drop(thread, slot, range, pinm_cells_of(range, PINM_GRP_LATCH_SHIFT, PINM_GRP_LATCHES));
}

/* The thread's first idle quick claim, or PINM_GRP_QUICK_CLAIMS. */
PINM_LATCH_INLINE unsigned pinm_latch_slot(const struct pinm_grp_thread *thread) {
    return (unsigned)__builtin_ctz(~thread->quick_used);
}

PINM_LATCH_INLINE bool pinm_latch_suits(unsigned slot, struct pinm_range range) {
    return slot < PINM_GRP_QUICK_CLAIMS && range.end - range.start - 1 < PINM_LATCH_MOST_BYTES;
}

/* Locks a range that suits, without waiting. */
PINM_LATCH_INLINE bool pinm_latch_try(struct pinm_grp_thread *thread, unsigned slot, struct pinm_range range,
                                      bool writes) {
    struct pinm_grp_control *control = thread->grp->node.control;
    struct pinm_grp_quick *quick = &thread->seat->quick[slot];
    /* Releases, so that whoever reads a part of this claim also sees what the thread did under its last. */
    atomic_store_explicit(&quick->start, range.start, memory_order_release);
    atomic_store_explicit(&quick->end, range.end, memory_order_release);
    atomic_store_explicit(&quick->state, writes ? PINM_QUICK_WANTS_WRITE : PINM_QUICK_READING, memory_order_release);

    struct pinm_cells all = pinm_cells_of(range, PINM_GRP_LATCH_SHIFT, PINM_GRP_LATCHES), left = all;
    uint32_t id = 1 + thread->number * PINM_GRP_QUICK_CLAIMS + slot, nobody = 0;
    while (atomic_compare_exchange_strong(&control->latches[left.index].holder, &nobody, id) &&
           pinm_cells_step(&left, PINM_GRP_LATCHES)) {
    }
    if (__builtin_expect(nobody || pinm_latch_marked(control, range), 0)) {
        all.count -= left.count;
        pinm_latch_drop(thread, slot, range, all);
        return false;
    }
    if (writes) atomic_store_explicit(&quick->state, PINM_QUICK_WRITING, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst); /* a kill must not find the bytes changed and the state not */
    return true;
}

#endif
