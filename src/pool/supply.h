/* Finding a block that the thread's cache does not have: in the pool's arenas, then among blocks that are on their way
 * back, and last in a new chunk. */
#ifndef PINM_POOL_SUPPLY_H
#define PINM_POOL_SUPPLY_H

#include "src/pool/cache.h"
#include "src/pool/obstacle.h"

/* `cache` is this thread's for the pool, and `repeat` is NULL or holds blocks that would do. A caller that is `polling`
 * will ask again, so its refusal does not wait for other threads' pins and unpins. The block is not live yet. */
struct pinm_obstacle pinm_supply(struct pinm_cache *cache, struct pinm_shape shape, struct pinm_repeat *repeat,
                                 bool polling, struct pinm_block *block);

/* Whether the limits could never admit a block of this size. */
bool pinm_supply_is_hopeless(const struct pinmem_pool *pool, size_t size);

/* Pins the pool's reserve, unless that has been done. */
struct pinm_obstacle pinm_supply_reserve(struct pinm_cache *cache);

#endif
