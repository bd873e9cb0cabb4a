/* What the pools do at a fork, and when the code that holds them is unloaded. */
#ifndef PINM_POOL_LIFECYCLE_H
#define PINM_POOL_LIFECYCLE_H

#include <stdbool.h>

/* Makes sure that the handlers are installed. False when out of memory. */
bool pinm_lifecycle_start(void);

#endif
