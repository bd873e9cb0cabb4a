/* The three frees. Each claims the block first, so that only one of two racing frees goes on, and gives it back to the
 * caller if it then fails. */
#include <errno.h>

#include "src/os/error.h"
#include "src/os/trace.h"
#include "src/pool/cache.h"
#include "src/pool/pending.h"
#include "src/pool/reclaim.h"
#include "src/pool/release.h"
#include "src/pool/watch.h"

#undef pinmem_free_async /* a vendored copy may be compiled for per-thread default streams */

#define FREE_INLINE static inline __attribute__((always_inline))

static pinmem_status free_claim_locked(void *ptr, struct pinm_block block, struct pinm_freeing *claim) {
    char *base = pinm_block_base(block);
    if (base != ptr) {
        return PINM_FAIL(PINMEM_ERR_INVALID_PTR, "cannot free %p: it is %td bytes into a block; free its start, %p",
                         ptr, (char *)ptr - base, (void *)base);
    }
    pinm_block_state *state = pinm_block_state_of(block);
    *claim = (struct pinm_freeing){block, pinm_note_find(block), PINM_LOAD(*state)};
    if (claim->note && claim->note->pins && !pinm_arena_inherited(block.extent->arena)) {
        return PINM_FAIL(PINMEM_ERR_BUSY, "cannot free %p: a range inside it is pinned; call pinmem_unpin first", ptr);
    }
    if (!(claim->state & PINM_LIVE_MASK) || !pinm_state_change(state, claim->state, PINM_NOT_LIVE)) {
        return PINM_FAIL(PINMEM_ERR_INVALID_PTR, "cannot free %p: another thread has just freed it; free a block once",
                         ptr);
    }
    return PINMEM_OK;
}

static pinmem_status free_claim(void *ptr, struct pinm_freeing *claim) {
    claim->note = NULL;
    claim->state = pinm_block_claim(ptr, &claim->block);
    if (claim->state) return PINMEM_OK;
    struct pinm_block block = pinm_block_find_and_lock(ptr);
    if (!block.extent) {
        return PINM_FAIL(
            PINMEM_ERR_INVALID_PTR,
            "cannot free %p: it is not a live block; check for a second free, or a pointer from another allocator",
            ptr);
    }
    pinmem_status status = free_claim_locked(ptr, block, claim);
    pinm_arena_unlock(block.extent->arena);
    return status;
}

static struct pinm_obstacle free_record(pinmem_backend_scope *scope, const struct pinm_note *note,
                                        const pinmem_stream *stream, struct pinm_waiters *waiters) {
    int device;
    struct pinm_obstacle obstacle = pinm_obstacle_of_code(pinmem_backend_current_device(scope, &device));
    if (obstacle.kind) return obstacle;
    struct pinm_stream_id own = pinm_stream_identify(stream ? *stream : NULL, device);
    if (stream) obstacle = pinm_pending_record(scope, own, device, waiters);
    for (size_t i = 0; note && i < note->stream_count && !obstacle.kind; i++) {
        if (stream && pinm_stream_same(note->streams[i], own)) continue;
        obstacle = pinm_pending_record(scope, note->streams[i], device, waiters);
    }
    return obstacle;
}

static int free_wait_devices(void) {
    uint64_t start_ns = pinm_trace_on() ? pinm_clock_ns() : 0;
    int code = pinmem_backend_wait_devices();
    if (start_ns) pinm_trace_slice("pinmem", "wait for devices", start_ns, NULL, 0);
    return code;
}

/* Follows the block's recorded streams and `stream`, if there is one. `now` is the time for a free that waits, or 0. */
static __attribute__((noinline)) pinmem_status free_slow(void *ptr, const pinmem_stream *stream, uint32_t now) {
    if (!ptr) return PINMEM_OK;
    struct pinm_freeing claim;
    pinmem_status status = free_claim(ptr, &claim);
    if (status) return status;

    bool devices = PINMEM_BACKEND_IS_GPU && !pinm_pools.runtime_lost;
    struct pinm_obstacle obstacle = PINM_OBSTACLE(PINM_CLEAR);
    struct pinm_arena *arena = claim.block.extent->arena;
    size_t size = pinm_claim_size(claim);
    bool committed = false;
    if (devices && (stream || (claim.note && claim.note->stream_count))) {
        struct pinm_waiters waiters = {0};
        pinmem_backend_scope scope;
        pinmem_backend_enter(&scope);
        obstacle = free_record(&scope, claim.note, stream, &waiters);
        /* A free that waits has recorded them only to refuse a stream that is capturing. */
        committed = !obstacle.kind && !now;
        if (committed) {
            pinm_pending_commit(&scope, waiters, claim);
        } else {
            pinm_pending_cancel(waiters);
        }
        pinmem_backend_leave(&scope);
    }
    if (devices && now && !obstacle.kind) obstacle = pinm_obstacle_of_code(free_wait_devices());

    if (obstacle.kind && !pinmem_backend_is_unloading(obstacle.code)) {
        pinm_arena_lock(arena);
        pinm_state_publish(pinm_block_state_of(claim.block), claim.state);
        pinm_arena_unlock(arena);
        return pinm_obstacle_explain(obstacle, "free a block of", size, NULL);
    }
    if (pinm_pools.watched) pinm_watch_freed(arena, size);
    if (!committed) pinm_watch_release(claim, now);
    return PINMEM_OK;
}

/* Without the bias. */
static __attribute__((noinline)) pinmem_status free_shared(void *ptr, uint32_t now) {
    struct pinm_block block;
    unsigned char state = pinm_block_claim(ptr, &block);
    if (!state) return free_slow(ptr, NULL, now);
    struct pinm_arena *arena = block.extent->arena;
    if (!pinm_cache_find(arena->cache_index) && !pinm_arena_inherited(arena)) (void)pinm_cache_get(arena->pool);
    pinm_release(block, state == PINM_LIVE, now);
    return PINMEM_OK;
}

static __attribute__((noinline)) pinmem_status free_to_heap(struct pinm_cache *cache, struct pinm_extent *extent,
                                                            uint32_t now) {
    PINM_STORE(extent->state, PINM_NOT_LIVE);
    pinm_arena_put_large(cache->home, extent, now);
    pinm_cache_leave(cache);
    return PINMEM_OK;
}

/* Enters the cache if it has the bias of the extent's arena. */
FREE_INLINE bool free_enter(struct pinm_cache *cache, const struct pinm_extent *extent) {
    if (PINM_UNLIKELY(!pinm_cache_enter(cache, PINM_BRIEFLY))) return false;
    if (PINM_LIKELY(pinm_seat_holds(&cache->seat, &extent->arena->lock))) return true;
    pinm_cache_leave(cache);
    return false;
}

/* With the bias nothing else changes the extent, and a plain load and store claim the block. The loads are
 * sequentially consistent: see pinm_block_claim. It leaves the cache. */
FREE_INLINE pinmem_status free_biased(struct pinm_cache *cache, struct pinm_extent *extent, void *ptr, uint32_t now) {
    struct pinm_block block = {extent, 0};
    pinm_block_state *state = &extent->state;
    size_t size_class = PINM_LOAD(extent->size_class);
    bool cached;
    if (size_class) {
        cached = pinm_block_starts_at(&block, size_class, (uintptr_t)ptr);
        state = &extent->slots[block.slot];
        cached = cached && atomic_load(state) == PINM_LIVE && pinm_cache_push_small(cache, state, size_class);
    } else {
        unsigned char was = PINM_LIKELY(pinm_block_starts_at(&block, 0, (uintptr_t)ptr)) ? atomic_load(state) : 0;
        if (was == PINM_LIVE_HEAP) return free_to_heap(cache, extent, now);
        cached = was == PINM_LIVE && pinm_cache_push_large(cache, extent, now);
    }
    if (PINM_LIKELY(cached)) PINM_STORE(*state, PINM_NOT_LIVE);
    pinm_cache_leave(cache);
    return PINM_LIKELY(cached) ? PINMEM_OK : free_shared(ptr, now);
}

static __attribute__((noinline)) pinmem_status free_in_another_pool(struct pinm_extent *extent, void *ptr,
                                                                    uint32_t now) {
    struct pinm_cache *cache = pinm_thread.latest = pinm_cache_find(extent->arena->cache_index);
    return free_enter(cache, extent) ? free_biased(cache, extent, ptr, now) : free_shared(ptr, now);
}

/* A free that has no device to wait for. It guesses the cache, because finding it takes a chain of four loads. */
FREE_INLINE pinmem_status free_at_once(void *ptr, uint32_t now) {
    struct pinm_cache *cache = pinm_thread.latest;
    struct pinm_extent *extent = pinm_map_get_start((uintptr_t)ptr);
    if (PINM_UNLIKELY(!extent)) return free_slow(ptr, NULL, now);
    PINM_PREFETCH_TO_WRITE(extent); /* if another thread allocated it, this saves a second trip for the line */
    return free_enter(cache, extent) ? free_biased(cache, extent, ptr, now) : free_in_another_pool(extent, ptr, now);
}

pinmem_status pinmem_free_now(void *ptr) {
    return free_at_once(ptr, 0);
}

pinmem_status pinmem_free(void *ptr) {
    uint32_t now = pinm_clock_seconds();
    now += !now;
    pinmem_status status = PINMEM_BACKEND_IS_GPU ? free_slow(ptr, NULL, now) : free_at_once(ptr, now);
    if (PINM_LIKELY(ptr && !status)) pinm_sweep(now);
    return status;
}

pinmem_status pinmem_free_async(void *ptr, pinmem_stream stream) {
    if (PINMEM_BACKEND_IS_GPU) return free_slow(ptr, &stream, 0);
    if (PINM_LIKELY(!stream || !ptr)) return free_at_once(ptr, 0);
    return pinm_backend_explain(ENOTSUP, "free on a stream");
}
