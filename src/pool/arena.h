/* An arena is a heap, the slabs that are cut from it, and the lock over both. A pool has one for each thread that uses
 * it at once, up to a bound, so that threads rarely meet. Arenas are not freed. Calls need the lock unless they say. */
#ifndef PINM_POOL_ARENA_H
#define PINM_POOL_ARENA_H

#include "src/pool/bias.h"
#include "src/pool/block.h"

/* The cache index of an arena that a forked child inherited. Its blocks can be freed, and are never used again. */
#define PINM_INHERITED UINT32_MAX

enum { PINM_INBOX = 126 };

struct pinm_arena {
    struct pinm_lock lock;        /* first, so that a seat's bias is its arena's address */
    size_t blocks_out, bytes_out; /* handed out: live, in a cache or the inbox, or pending */
    struct pinm_heap heap;
    struct pinm_link partial[PINM_CLASSES];
    struct pinm_extent_batch *batches;

    /* Read with no lock. */
    _Alignas(64) struct pinmem_pool *pool;
    uint32_t cache_index; /* of the pool's cache in each thread */
    unsigned threads;     /* whose home this is; under pinm_pools.lock */
    struct pinm_arena *next_inherited;

    /* Large blocks that other threads have freed. The next to lock the arena merges them, which is usually the thread
     * that allocates here, so the heap stays in one processor's cache. */
    _Alignas(64) struct pinm_spin inbox_lock;
    _Atomic size_t inbox_count;
    struct pinm_extent *inbox[PINM_INBOX];
};

enum pinm_taken { PINM_TAKEN, PINM_NO_ROOM, PINM_NO_METADATA };

/* NULL when out of memory. Needs no lock. */
struct pinm_arena *pinm_arena_create(struct pinmem_pool *pool, uint32_t cache_index);

/* For unloading the library, when no stale pointer can be read any more. Needs no lock. */
void pinm_arena_free(struct pinm_arena *arena);

static inline bool pinm_arena_inherited(const struct pinm_arena *arena) {
    return arena->cache_index == PINM_INHERITED;
}

/* Adds a large block to the inbox, unless it is full. Needs no lock. */
bool pinm_arena_post(struct pinm_arena *arena, struct pinm_extent *extent);

void pinm_arena_collect(struct pinm_arena *arena);

static inline void pinm_arena_lock(struct pinm_arena *arena) {
    pinm_lock(&arena->lock);
    if (PINM_LOAD(arena->inbox_count)) pinm_arena_collect(arena);
}

static inline void pinm_arena_unlock(struct pinm_arena *arena) {
    pinm_unlock(&arena->lock);
}

/* Hands out a block, which is not live yet. Only a `thorough` search is sure to find room that there is. */
enum pinm_taken pinm_arena_take(struct pinm_arena *arena, struct pinm_shape shape, bool thorough,
                                struct pinm_block *block);

/* Hands out up to `most` more of a slab's blocks, as their states, lowest address last. Returns how many. */
size_t pinm_arena_take_slots(struct pinm_arena *arena, struct pinm_extent *slab, pinm_block_state **states,
                             size_t most);

/* Takes back a block that is not live. */
void pinm_arena_put(struct pinm_arena *arena, struct pinm_block block, uint32_t freed_at);

/* Calls visit for each live block. */
void pinm_arena_each_live(struct pinm_arena *arena, void (*visit)(struct pinm_block block, void *context),
                          void *context);

/* The owner's gap holds the shape, and the heap has a spare descriptor. */
static inline __attribute__((always_inline)) struct pinm_extent *pinm_arena_take_large(struct pinm_arena *arena,
                                                                                       struct pinm_extent *owner,
                                                                                       struct pinm_shape shape) {
    uintptr_t start = pinm_gap_aligned_start(owner, shape.alignment), lead = start - PINM_LOAD(owner->end);
    struct pinm_extent *extent = pinm_heap_carve(&arena->heap, owner, start, start + shape.size);
    if (PINM_UNLIKELY(lead >= PINM_PAGE)) pinm_heap_list_gap(&arena->heap, owner, lead);
    pinm_map_set_large(start, start + shape.size, extent);
    arena->blocks_out++;
    arena->bytes_out += shape.size;
    return extent;
}

static inline void pinm_arena_put_large(struct pinm_arena *arena, struct pinm_extent *extent, uint32_t freed_at) {
    arena->blocks_out--;
    arena->bytes_out -= PINM_LOAD(extent->end) - PINM_LOAD(extent->start);
    pinm_heap_release(&arena->heap, extent, freed_at);
}

/* A slab's states fill one aligned cache line, so the address of one names its block. */
static inline struct pinm_block pinm_block_of_slot_state(pinm_block_state *state) {
    size_t slot = (uintptr_t)state % PINM_SLAB_SLOTS;
    return (struct pinm_block){PINM_ITEM_OF(state - slot, struct pinm_extent, slots), slot};
}

#endif
