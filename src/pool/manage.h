/* Creating, measuring, trimming and destroying pools. */
#ifndef PINM_POOL_MANAGE_H
#define PINM_POOL_MANAGE_H

#include "src/pool/pools.h"

/* Needs pinm_pools.lock. */
pinmem_stats pinm_pool_measure(struct pinmem_pool *pool);

#endif
