/* Chunks: the pinned allocations that a pool takes from the backend and cuts into blocks. */
#ifndef PINM_POOL_CHUNK_H
#define PINM_POOL_CHUNK_H

#include "src/pool/obstacle.h"

/* Under pinm_pools.lock, as is the choice of its anchor's arena. */
struct pinm_chunk {
    struct pinm_extent anchor;
    struct pinm_link link; /* in its pool */
    struct pinmem_pool *pool;
    char *base;
    size_t span; /* from the base: the usable bytes and the overhead */
    size_t charge;
    bool is_reserve;
    bool is_mapped; /* here, and not by the runtime */
};

#define PINM_CHUNK_OF(pointer) PINM_ITEM_OF(pointer, struct pinm_chunk, link)

static inline size_t pinm_chunk_usable(const struct pinm_chunk *chunk) {
    return PINM_LOAD(chunk->anchor.start) - PINM_LOAD(chunk->anchor.end);
}

/* What a chunk pins besides its usable bytes. On a GPU that is a page in front, so that no block starts at the base.
 * Under a memory checker there is one behind, as the red zone of the last block. */
size_t pinm_chunk_overhead(void);

/* Pins a chunk with `size` usable bytes, rounded up to pages. If `exact`, the limits need room only for `size`, so that
 * a block or a reserve may equal a limit. After a success pinm_pools.lock is held, and the chunk is in the pool but in
 * no arena yet. */
struct pinm_obstacle pinm_chunk_pin(struct pinmem_pool *pool, size_t size, bool exact, struct pinm_chunk **chunk);

/* Gives a chunk that is in no arena to one. Needs both locks. */
void pinm_chunk_attach(struct pinm_chunk *chunk, struct pinm_arena *arena);

/* Takes the chunk from its arena if it holds no block, and has held none for `seconds`. Needs pinm_pools.lock. */
bool pinm_chunk_detach(struct pinm_chunk *chunk, uint32_t seconds);

/* Whether the chunk holds no block just now. Needs pinm_pools.lock. */
bool pinm_chunk_is_idle(struct pinm_chunk *chunk);

/* Moves a detached chunk from its pool to a list for pinm_chunks_unpin. Needs pinm_pools.lock. */
void pinm_chunk_doom(struct pinm_chunk *chunk, struct pinm_link *doomed);

/* Returns the backend's code. From the first that fails, the chunks go back to their pools. */
int pinm_chunks_unpin(struct pinm_link *doomed);

/* Whether a range touches any pool's chunk. */
bool pinm_chunks_overlap(uintptr_t start, uintptr_t end);

#endif
