/* The ranges that callers have pinned with pinmem_pin. The calls take the locks that they need. */
#ifndef PINM_POOL_PINS_H
#define PINM_POOL_PINS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

/* Whether an address is in memory that pinmem_pin has registered. */
bool pinm_pins_hold(const void *address);

/* How many different ranges are pinned. */
size_t pinm_pins_count(void);

void pinm_pins_report(FILE *out);

/* For a fork. In the child, which holds the lock, a pin can still be undone but pins nothing. */
extern __attribute__((visibility("hidden"))) pthread_mutex_t pinm_pins_lock;
void pinm_pins_inherit(void);

#endif
