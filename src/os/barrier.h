/* A memory barrier on every running thread of the process. It lets a rare operation pay for a frequent one's fence. */
#ifndef PINM_OS_BARRIER_H
#define PINM_OS_BARRIER_H

#include <stdbool.h>

/* Whether the kernel offers one. pinm_barrier_all may be used only if it does. */
bool pinm_barrier_start(void);

void pinm_barrier_all(void);

#endif
