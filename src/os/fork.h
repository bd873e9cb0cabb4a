/* Installing handlers for fork. */
#ifndef PINM_OS_FORK_H
#define PINM_OS_FORK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* A fork runs the latest `before` first, so handlers must be installed from the innermost lock outwards. Call this from
 * a constructor: the application's locks are outside the library's, and its handlers may call the library. False when
 * out of memory. */
static inline bool pinm_fork_watch(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    /* Those of malloc are inside, and a replacement for it installs its handlers when it is first called. */
    void *volatile first = malloc(1);
    free(first);
    return pthread_atfork(before, in_parent, in_child) == 0;
}

#endif
