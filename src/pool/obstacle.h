/* Why memory could not be pinned. Attempts pass this around, and only the last one becomes the thread's message. */
#ifndef PINM_POOL_OBSTACLE_H
#define PINM_POOL_OBSTACLE_H

#include "src/pool/pools.h"

struct pinm_obstacle {
    enum {
        PINM_CLEAR = 0,
        PINM_POOL_LIMIT,    /* figure: the bytes charged to the pool */
        PINM_PROCESS_LIMIT, /* figure: the bytes charged to the process */
        PINM_UNAVAILABLE,   /* figure: the bytes that the machine has available */
        PINM_NO_MAPPING,
        PINM_NO_BINDING,   /* code: errno */
        PINM_BACKEND_SAYS, /* code: the backend's */
        PINM_NO_BOOKKEEPING,
        PINM_RUNTIME_LOST,
    } kind;
    int code;
    size_t figure;
    bool for_reserve; /* it was the pool's reserve that could not be pinned */
};

#define PINM_OBSTACLE(...) ((struct pinm_obstacle){.kind = __VA_ARGS__})

static inline struct pinm_obstacle pinm_obstacle_of_code(int code) {
    return PINM_OBSTACLE(code ? PINM_BACKEND_SAYS : PINM_CLEAR, .code = code);
}

/* Whether it might go away if less were asked for, or other memory were unpinned. */
bool pinm_obstacle_is_shortage(struct pinm_obstacle obstacle);

/* Sets the message "cannot <verb> <size>: ..." and returns the status. The pool may be NULL. */
pinmem_status pinm_obstacle_explain(struct pinm_obstacle obstacle, const char *verb, size_t size,
                                    const struct pinmem_pool *pool);

/* Likewise "cannot <action>: ...", for a failure of the backend that is not about room. OK for code 0. */
pinmem_status pinm_backend_explain(int code, const char *action);

/* Notes that the backend is about to be called. False in a forked child that must not call it. */
bool pinm_runtime_use(void);
pinmem_status pinm_runtime_explain_lost(const char *action);

#endif
