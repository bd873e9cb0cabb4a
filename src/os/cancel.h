/* File I/O, sleeps and waits are cancellation points, and must not end a thread that holds a lock. */
#ifndef PINM_OS_CANCEL_H
#define PINM_OS_CANCEL_H

#include <pthread.h>

/* Returns the state to restore. */
static inline int pinm_cancel_disable(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void pinm_cancel_restore(int state) {
    pthread_setcancelstate(state, &state);
}

static inline void pinm_cancel_proof_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    int state = pinm_cancel_disable();
    pthread_cond_wait(condition, mutex);
    pinm_cancel_restore(state);
}

#endif
