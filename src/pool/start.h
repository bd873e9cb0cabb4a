/* Starting the library at its first use, with the settings from the environment. */
#ifndef PINM_POOL_START_H
#define PINM_POOL_START_H

#include "src/pool/pools.h"

/* A setting that cannot be read is ARGUMENT, and the next call tries again. */
pinmem_status pinm_start(void);

/* Starts the library, and turns a caller's handle into an open pool. */
pinmem_status pinm_start_pool(struct pinmem_pool **pool);

#endif
