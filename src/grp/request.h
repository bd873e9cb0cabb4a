/* Locking a range of a group on several nodes, on the board of each of its owners, all or none.
 *
 * A request posts itself as held and then looks. If it has to wait it steps back, on every board, to a place in the
 * queue: a ticket above all that it saw. It posts itself as held again when nothing is ahead of it. */
#ifndef PINM_GRP_REQUEST_H
#define PINM_GRP_REQUEST_H

#include "src/grp/board.h"

struct pinm_request {
    struct pinm_range range;
    struct pinm_piece *pieces;
    size_t count;
    struct pinm_piece only;
};

/* The owners of a range in turn: `for (parts = pinm_parts_of(grp, range); pinm_parts_next(grp, &parts);)`. */
struct pinm_parts {
    struct pinm_range whole, range;
    int owner;
};

static inline struct pinm_parts pinm_parts_of(const pinmem_grp *grp, struct pinm_range range) {
    return (struct pinm_parts){range, {range.start, range.start}, pinm_grp_owner_of(grp, range.start) - 1};
}

static inline bool pinm_parts_next(const pinmem_grp *grp, struct pinm_parts *parts) {
    if (parts->range.end == parts->whole.end) return false;
    do {
        parts->owner++;
    } while (!pinm_range_overlap(pinm_grp_bytes_of(grp, parts->owner), parts->whole));
    parts->range = pinm_range_common(pinm_grp_bytes_of(grp, parts->owner), parts->whole);
    return true;
}

/* A sum is ACCUMULATE, which becomes WRITE on this node. The request must not move until it is released. */
pinmem_status pinm_request_lock(pinmem_grp *grp, struct pinm_request *request, struct pinm_range range,
                                enum pinm_claim_mode mode);
void pinm_request_release(pinmem_grp *grp, struct pinm_request *request);

/* Releases, and leaves the bytes damaged. */
void pinm_request_abandon(pinmem_grp *grp, struct pinm_request *request);

/* Looks on other nodes only if `everywhere`. */
pinmem_status pinm_request_check_damage(pinmem_grp *grp, struct pinm_range range, bool everywhere);

/* Whether this rank's own bytes have any. */
bool pinm_request_any_damage(pinmem_grp *grp);

pinmem_status pinm_request_clear_damage(pinmem_grp *grp, struct pinm_range range);

#endif
