/* A note holds what few blocks have: recorded streams, pins inside the block, and what a watcher knows of it. */
#ifndef PINM_POOL_NOTE_H
#define PINM_POOL_NOTE_H

#include "src/pool/pools.h"

struct pinm_stream_id {
    pinmem_stream stream;
    int device;
    uint64_t thread; /* whose stream it is, when the handle means another in each thread; else 0 */
};

static inline bool pinm_stream_same(struct pinm_stream_id a, struct pinm_stream_id b) {
    return a.stream == b.stream && a.device == b.device && a.thread == b.thread;
}

/* Under the arena's lock while the block is live, and then the property of whoever is freeing it. */
struct pinm_note {
    size_t size; /* the user's bytes */
    size_t pins;
    const void *call_site;
    struct pinm_block block; /* while in quarantine, as is `next` */
    struct pinm_note *next;
    size_t stream_count, stream_capacity;
    struct pinm_stream_id streams[];
};

/* A block that a free has taken out of use. */
struct pinm_freeing {
    struct pinm_block block;
    struct pinm_note *note;
    unsigned char state; /* what it was */
};

static inline size_t pinm_claim_size(struct pinm_freeing claim) {
    return claim.note ? claim.note->size : pinm_block_size(claim.block);
}

/* The calls need the block's arena locked. */

/* Where the block's note is kept, or NULL when out of memory. */
struct pinm_note **pinm_note_place(struct pinm_block block);

/* A live block's note, or NULL. */
struct pinm_note *pinm_note_find(struct pinm_block block);

/* The user's bytes of a live block. */
size_t pinm_note_size(struct pinm_block block);

/* A note that is not yet any block's, or NULL. Needs no lock. */
struct pinm_note *pinm_note_create(size_t size);

/* Likewise finds it, or gives the block one. NO_MEMORY, or INVALID_PTR if a free gets there first; no message. */
pinmem_status pinm_note_get(struct pinm_block block, struct pinm_note **note);

/* Fails as pinm_note_get does. */
pinmem_status pinm_note_add_stream(struct pinm_block block, struct pinm_stream_id stream);

#endif
