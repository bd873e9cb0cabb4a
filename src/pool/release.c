#include "src/pool/release.h"

#include "src/pool/cache.h"

static bool release_to_cache(struct pinm_cache *cache, struct pinm_block block, bool repeats, uint32_t freed_at) {
    size_t size_class = PINM_LOAD(block.extent->size_class);
    if (!size_class) return repeats && pinm_cache_push_large(cache, block.extent, freed_at);
    if (PINM_LOAD(cache->counts[size_class]) == PINM_CACHE_DEPTH) pinm_cache_spill(cache, size_class);
    return pinm_cache_push_small(cache, &block.extent->slots[block.slot], size_class);
}

void pinm_release(struct pinm_block block, bool repeats, uint32_t freed_at) {
    struct pinm_extent *extent = block.extent;
    struct pinm_arena *arena = extent->arena;
    struct pinm_cache *cache = pinm_cache_find(arena->cache_index);
    if (pinm_cache_enter(cache, PINM_LOCKING)) {
        bool done = release_to_cache(cache, block, repeats, freed_at);
        if (cache->home == arena && cache->allocates) {
            if (!pinm_seat_holds(&cache->seat, &arena->lock)) pinm_lock_count_use(&arena->lock, &cache->seat);
        } else if (!done) {
            extent->freed_at = freed_at ? freed_at : pinm_clock_seconds();
            done = pinm_arena_post(arena, extent);
        }
        pinm_cache_leave(cache);
        if (done) return;
    }
    pinm_arena_lock(arena);
    pinm_arena_put(arena, block, freed_at);
    pinm_arena_unlock(arena);
}
