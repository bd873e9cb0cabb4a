/* A run of backend calls on one thread, after which the thread gets its state back. Not a public interface. */
#ifndef PINMEM_BACKENDS_SCOPE_H
#define PINMEM_BACKENDS_SCOPE_H

#include <stdbool.h>

/* What a thread must get back. Zero it, then enter. */
typedef struct {
    int last_error; /* of a call in the scope, to be taken out of the runtime's last error */
    int capture_mode;
    int home_device;
    bool relaxed;  /* the capture mode was switched, as a call in the scope needed */
    bool switched; /* likewise the current device */
} pinmem_backend_scope;

static inline void pinmem_backend_enter(pinmem_backend_scope *scope);
static inline void pinmem_backend_leave(pinmem_backend_scope *scope);

#endif
