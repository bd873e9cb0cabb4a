/* The fast way to lock a range on one node, for when nobody else is near it.
 *
 * The thread writes the exact range in a quick claim of its seat, takes the latch of each cell that the range touches,
 * and then reads the marks over it. A claim in the table raises its marks and then reads the latches. All four steps
 * are sequentially consistent, so of two claims that meet at least one sees the other. A busy latch or a raised mark
 * only sends the request to the table, which compares exact ranges.
 *
 * An exchange costs several loads, so a range that covers a whole row of cells takes the row's one wide latch and only
 * reads the narrow ones. Any other takes narrow ones and reads the wide one. */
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

enum pinm_latch_step {
    PINM_LATCH_TAKE,
    PINM_LATCH_CHECK, /* that nobody has the same bytes by a latch of the other width */
    PINM_LATCH_DROP,
    PINM_LATCH_UNDO /* drop those that a failed try took */
};

PINM_LATCH_INLINE bool pinm_latch_act(struct pinm_grp_latch *latch, enum pinm_latch_step step, uint32_t id) {
    uint32_t nobody = 0;
    if (step == PINM_LATCH_TAKE) return atomic_compare_exchange_strong(&latch->holder, &nobody, id);
    if (step == PINM_LATCH_CHECK) return atomic_load(&latch->holder) == nobody;
    if (step == PINM_LATCH_DROP || atomic_load_explicit(&latch->holder, memory_order_relaxed) == id) {
        atomic_store_explicit(&latch->holder, nobody, memory_order_release); /* pairs with the two steps above */
    }
    return true;
}

/* Stops at the first latch that refuses. */
PINM_LATCH_INLINE bool pinm_latch_each(struct pinm_grp_control *control, struct pinm_range range,
                                       enum pinm_latch_step step, uint32_t id) {
    uint64_t cell = range.start >> PINM_GRP_CELL_SHIFT, last = (range.end - 1) >> PINM_GRP_CELL_SHIFT;
    struct pinm_grp_latch *row = pinm_row_latches(control, cell / PINM_GRP_ROW_CELLS);
    if (__builtin_expect(cell == last, 1)) {
        return pinm_latch_act(&row[step == PINM_LATCH_CHECK ? PINM_GRP_ROW_CELLS : cell % PINM_GRP_ROW_CELLS], step,
                              id);
    }
    for (unsigned from = cell % PINM_GRP_ROW_CELLS, left = (unsigned)(last - cell) + 1; left; from = 0) {
        unsigned count = left < PINM_GRP_ROW_CELLS - from ? left : PINM_GRP_ROW_CELLS - from;
        if ((count == PINM_GRP_ROW_CELLS) != (step == PINM_LATCH_CHECK)) {
            if (!pinm_latch_act(&row[PINM_GRP_ROW_CELLS], step, id)) return false;
        } else {
            for (unsigned i = from; i < from + count; i++) {
                if (!pinm_latch_act(&row[i], step, id)) return false;
            }
        }
        left -= count;
        cell += count;
        row = pinm_row_latches(control, cell / PINM_GRP_ROW_CELLS);
    }
    return true;
}

PINM_LATCH_INLINE uint32_t pinm_latch_id(const struct pinm_grp_thread *thread, unsigned slot) {
    return 1 + thread->number * PINM_GRP_QUICK_CLAIMS + slot;
}

/* A waiter that this misses, for want of a fence, looks again before it sleeps long. */
PINM_LATCH_INLINE void pinm_latch_drop(struct pinm_grp_thread *thread, unsigned slot, struct pinm_range range,
                                       enum pinm_latch_step step) {
    struct pinm_grp_control *control = thread->grp->node.control;
    /* Pairs with the loads in pinm_table_next_quick. */
    atomic_store_explicit(&thread->seat->quick[slot].state, PINM_QUICK_IDLE, memory_order_release);
    pinm_latch_each(control, range, step, pinm_latch_id(thread, slot));
    if (__builtin_expect(atomic_load_explicit(&control->waiters, memory_order_relaxed), 0) &&
        pinm_latch_marked(control, range)) {
        pinm_table_wake(&thread->grp->node, range);
    }
}

PINM_LATCH_INLINE void pinm_latch_release(struct pinm_grp_thread *thread, unsigned slot, struct pinm_range range) {
    pinm_latch_drop(thread, slot, range, PINM_LATCH_DROP);
}

static __attribute__((noinline, unused)) void pinm_latch_undo(struct pinm_grp_thread *thread, unsigned slot,
                                                              struct pinm_range range) {
    pinm_latch_drop(thread, slot, range, PINM_LATCH_UNDO);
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

    if (__builtin_expect(!pinm_latch_each(control, range, PINM_LATCH_TAKE, pinm_latch_id(thread, slot)) ||
                             !pinm_latch_each(control, range, PINM_LATCH_CHECK, 0) || pinm_latch_marked(control, range),
                         0)) {
        pinm_latch_undo(thread, slot, range);
        return false;
    }
    if (writes) atomic_store_explicit(&quick->state, PINM_QUICK_WRITING, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst); /* a kill must not find the bytes changed and the state not */
    return true;
}

#endif
