/* What a group needs of MPI. libpinmem_mpi fills this in, so the rest of the library names nothing of MPI's. */
#ifndef PINM_GRP_WIRE_H
#define PINM_GRP_WIRE_H

#include <pthread.h>
#include <stddef.h>

#include <pinmem/grp.h>

#include "src/grp/claim.h"

/* Raise it with any change to this file: the two libraries may come from different releases. */
enum { PINM_WIRE_VERSION = 1 };

struct pinm_wire;

/* A collective under way. */
struct pinm_wire_request {
    uint64_t handle;
    bool failed;
};

/* A byte of one rank's part of a window. */
struct pinm_wire_place {
    void *window;
    int rank;
    uint64_t offset;
};

/* None of these returns an error. The first failure stays with the wire, and `failure` gives it. */
struct pinm_wire_calls {
    const char *(*failure)(const struct pinm_wire *wire); /* NULL while all is well */
    const char *(*refusal)(const struct pinm_wire *wire); /* why this thread may not call MPI now, or NULL */
    bool (*finalized)(void);
    void (*progress)(struct pinm_wire *wire); /* safe on any thread */

    /* Collective and blocking. */
    int (*find_leader)(struct pinm_wire *wire, int ranks_per_node); /* the lowest rank of this one's node */
    void *(*expose)(struct pinm_wire *wire, void *base, uint64_t bytes);
    void (*hide)(struct pinm_wire *wire, void *window);
    void (*close)(struct pinm_wire *wire);

    /* Collective, and done once `test` says so. */
    void (*maximum)(struct pinm_wire *wire, int64_t *values, int count, struct pinm_wire_request *request);
    void (*gather)(struct pinm_wire *wire, uint64_t *values, struct pinm_wire_request *request); /* in place */
    void (*broadcast)(struct pinm_wire *wire, char *text, int bytes, int root, struct pinm_wire_request *request);
    bool (*test)(struct pinm_wire *wire, struct pinm_wire_request *request);

    /* One-sided, and done on return, which costs less than a flush. */
    void (*fetch)(struct pinm_wire *wire, struct pinm_wire_place from, void *to, uint64_t bytes);
    uint64_t (*fetch_add)(struct pinm_wire *wire, struct pinm_wire_place word, uint64_t term);

    /* One-sided, of any size, and done at both ends after a flush. The additions are atomic among themselves. */
    void (*get)(struct pinm_wire *wire, struct pinm_wire_place from, void *to, uint64_t bytes);
    void (*put)(struct pinm_wire *wire, struct pinm_wire_place to, const void *from, uint64_t bytes);
    void (*add_word)(struct pinm_wire *wire, struct pinm_wire_place to, const uint64_t *term);
    /* The runs count from `to` and do not overlap. Their terms follow each other. */
    void (*add_doubles)(struct pinm_wire *wire, struct pinm_wire_place to, const struct pinm_range *runs, size_t count,
                        const double *terms);
    void (*flush)(struct pinm_wire *wire, void *window, int rank);
    void (*sync)(struct pinm_wire *wire, void *window); /* orders the CPU's accesses with the window's */
};

/* It may be copied until it is first used from two threads. */
struct pinm_wire {
    const struct pinm_wire_calls *calls;
    int rank, size;
    const char *name;

    uint64_t communicator; /* from here on, libpinmem_mpi's own */
    int thread_level;
    pthread_t opener;
    int failed;
    char failure[256];
};

/* Opens a group over the wire, which it copies and in the end closes. With no wire it fails with `status` and `why`. */
PINMEM_API pinmem_status pinmem_private_grp_open_wire(int version, const struct pinm_wire *wire, pinmem_status status,
                                                      const char *why, const pinmem_grp_options *options,
                                                      size_t options_size, pinmem_grp **grp);

#endif
