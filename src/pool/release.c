#include "src/pool/release.h"

void pinm_release_to_arena(struct pinm_block block, uint32_t freed_at) {
    struct pinm_arena *arena = block.extent->arena;
    pinm_spin_lock(&arena->lock);
    pinm_arena_put(arena, block, freed_at);
    pinm_spin_unlock(&arena->lock);
}

void pinm_release(struct pinm_block block, uint32_t freed_at) {
    size_t size_class = PINM_LOAD(block.extent->size_class);
    if (pinm_release_to_cache(block, size_class, freed_at)) return;
    struct pinm_cache *cache = pinm_cache_find(block.extent->arena->cache_index);
    if (size_class && pinm_cache_enter(cache)) {
        if (PINM_LOAD(cache->counts[size_class]) == PINM_CACHE_DEPTH) pinm_cache_spill(cache, size_class);
        pinm_cache_leave(cache);
        if (pinm_release_to_cache(block, size_class, freed_at)) return;
    }
    pinm_release_to_arena(block, freed_at);
}
