/* Status codes and error messages, which every part of pinmem shares. */
#ifndef PINMEM_STATUS_H
#define PINMEM_STATUS_H

#define PINMEM_VERSION "0.1.0"

/* Marks an exported function. A vendored copy defines it differently, to keep its symbols to itself. */
#ifndef PINMEM_API
#define PINMEM_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A call that fails changes nothing, and sets its pointer outputs to NULL. */
typedef enum {
    PINMEM_OK = 0,
    PINMEM_ERR_ARGUMENT = 1,    /* an argument or a setting is not valid */
    PINMEM_ERR_NO_MEMORY = 2,   /* the system or the runtime has no more to give */
    PINMEM_ERR_LIMIT = 3,       /* a pool's limit, the process's, or RLIMIT_MEMLOCK is in the way */
    PINMEM_ERR_INVALID_PTR = 4, /* the pointer is not the start of a live block */
    PINMEM_ERR_NO_DEVICE = 5,   /* a GPU build found no driver or no GPU */
    PINMEM_ERR_BACKEND = 6,     /* the runtime or the system failed in some other way */
    PINMEM_ERR_CAPTURE = 7,     /* a stream is being captured into a graph */
    PINMEM_ERR_FORKED = 8,      /* the call cannot work in a forked child */
    PINMEM_ERR_OVERLAP = 9,
    PINMEM_ERR_RANGE = 10,
    PINMEM_ERR_NOT_FOUND = 11,
    PINMEM_ERR_PERMISSION = 12,
    PINMEM_ERR_BUSY = 13, /* the object is still in use */
    PINMEM_ERR_DEADLOCK = 14,
    PINMEM_ERR_TIMEOUT = 15,
    PINMEM_ERR_PEER_LOST = 16, /* a rank of the group has died or left */
    PINMEM_ERR_DAMAGED = 17,   /* a rank died while it was changing these bytes */
    PINMEM_ERR_UNSUPPORTED = 18
} pinmem_status;

/* A fixed description of the status. Never NULL. */
PINMEM_API const char *pinmem_strerror(pinmem_status status);

/* This thread's last failure: the cause, the figures and the remedy, or "" before the first. A call that succeeds
 * leaves it alone. The text is valid until the thread's next failure. */
PINMEM_API const char *pinmem_last_error(void);

/* The library's version, which is PINMEM_VERSION of the headers that it was built from. */
PINMEM_API const char *pinmem_version(void);

#ifdef __cplusplus
}
#endif
#endif
