/* A pool stops biasing a lock that is fought over, so a soak would soon leave the biased paths alone. */
#pragma once

#include <pinmem/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Has each of the pool's arenas give the bias at the next use. */
void InviteBias(pinmem_pool *pool);

#ifdef __cplusplus
}
#endif
