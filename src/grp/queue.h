/* Locking a range on one node when the first try at its latches has failed: the queue, timeouts and deadlocks. */
#ifndef PINM_GRP_QUEUE_H
#define PINM_GRP_QUEUE_H

#include "src/grp/seat.h"

/* Locks a range that is not empty. `slot` gets the quick claim that holds it, or PINM_GRP_QUICK_CLAIMS for the table.
 */
pinmem_status pinm_queue_lock(struct pinm_grp_thread *thread, struct pinm_range range, bool writes, unsigned *slot);

#endif
