/* Making a freed block available again, once no device can still be using it. */
#ifndef PINM_POOL_RELEASE_H
#define PINM_POOL_RELEASE_H

#include "src/pool/cache.h"

/* In all of these the block's state is PINM_NOT_LIVE, it has no note, and freed_at is 0 unless the clock is at hand. */

void pinm_release_to_arena(struct pinm_block block, uint32_t freed_at);

static inline bool pinm_release_small_to_cache(struct pinm_cache *cache, pinm_block_state *state, size_t size_class) {
    if (!pinm_cache_enter(cache)) return false;
    size_t count = PINM_LOAD(cache->counts[size_class]);
    bool room = count < PINM_CACHE_DEPTH;
    if (PINM_LIKELY(room)) {
        cache->slots[size_class][count] = state;
        PINM_STORE(cache->counts[size_class], (unsigned char)(count + 1));
    }
    pinm_cache_leave(cache);
    return room;
}

static inline bool pinm_release_large_to_cache(struct pinm_cache *cache, struct pinm_extent *extent,
                                               uint32_t freed_at) {
    if (!extent->repeat_size || !pinm_cache_enter(cache)) return false;
    struct pinm_repeat *repeat = pinm_cache_repeat(cache, extent->repeat_size);
    size_t count = PINM_LOAD(repeat->count);
    bool room = PINM_LOAD(repeat->size) == extent->repeat_size && count < PINM_CACHE_DEPTH;
    if (PINM_LIKELY(room)) {
        extent->cached_at = freed_at;
        extent->next_cached = repeat->first;
        repeat->first = extent;
        PINM_STORE(repeat->count, count + 1);
    }
    pinm_cache_leave(cache);
    return room;
}

/* False if the cache is missing, stopped or full. */
static inline bool pinm_release_to_cache(struct pinm_block block, size_t size_class, uint32_t freed_at) {
    struct pinm_cache *cache = pinm_cache_find(block.extent->arena->cache_index);
    return size_class ? pinm_release_small_to_cache(cache, &block.extent->slots[block.slot], size_class)
                      : pinm_release_large_to_cache(cache, block.extent, freed_at);
}

/* To this thread's cache, if it has one, or else to the arena. Takes no lock but an arena's. */
void pinm_release(struct pinm_block block, uint32_t freed_at);

#endif
