/* Making a freed block available again, once no device can still be using it. */
#ifndef PINM_POOL_RELEASE_H
#define PINM_POOL_RELEASE_H

#include "src/pool/block.h"

/* Gives a claimed block to this thread's cache or to its arena. `repeats` says that a large block may be cached, and
 * freed_at is 0 unless the clock is at hand. Takes no lock but an arena's. */
void pinm_release(struct pinm_block block, bool repeats, uint32_t freed_at);

#endif
