/* The calls of access.c for a group on several nodes. Ranges are inside the group and not empty. */
#ifndef PINM_GRP_REMOTE_H
#define PINM_GRP_REMOTE_H

#include "src/grp/move.h"
#include "src/grp/seat.h"

pinmem_status pinm_remote_move(struct pinm_grp_thread *thread, enum pinm_move move, struct pinm_range range,
                               void *buffer);

/* Readonly and writeonly. The caller of the second has taken the loan out of the group's. */
pinmem_status pinm_remote_lend(pinmem_grp *grp, enum pinm_loan_kind kind, struct pinm_range range, void **data);
pinmem_status pinm_remote_return(pinmem_grp *grp, enum pinm_loan_kind kind, struct pinm_range range, void *data);

/* Readwrite. The second returns whether the thread had such a hold. */
pinmem_status pinm_remote_hold(struct pinm_grp_thread *thread, struct pinm_range range, void **data);
bool pinm_remote_unhold(struct pinm_grp_thread *thread, const void *data, struct pinm_range range,
                        pinmem_status *status);

/* Leaves all that an ending thread holds damaged. */
void pinm_remote_abandon(struct pinm_grp_thread *thread);

/* Whether a thread of this rank holds a range. If so, `range` gets one. */
bool pinm_remote_held(pinmem_grp *grp, struct pinm_range *range);

pinmem_status pinm_remote_sync(pinmem_grp *grp);

/* Forgets the sums into an earlier memory, and the damage to it. A vote must follow. */
void pinm_remote_renew(pinmem_grp *grp);

#endif
