/* How much a pool pins when it must grow. */
#ifndef PINM_POOL_GROWTH_H
#define PINM_POOL_GROWTH_H

#include "src/pool/pools.h"

/* The usable size of a chunk for a block that needs `need` bytes of whole pages, when idle chunks of `released` bytes
 * have just been unpinned to make way for it. At least `need`. Needs pinm_pools.lock. */
size_t pinm_growth_size(const struct pinmem_pool *pool, size_t need, size_t released);

/* Whether the pool's limit is evidently meant to hold a few blocks of this size exactly. The overhead of a chunk for
 * each would leave no room for the last, so they must share one. Needs pinm_pools.lock. */
bool pinm_growth_takes_limit(const struct pinmem_pool *pool, size_t need);

#endif
