/* The three frees. Each claims the block first, so that only one of two racing frees goes on, and gives it back to the
 * caller if it then fails. */
#include <errno.h>

#include "src/os/error.h"
#include "src/os/trace.h"
#include "src/pool/pending.h"
#include "src/pool/reclaim.h"
#include "src/pool/release.h"
#include "src/pool/watch.h"

#undef pinmem_free_async /* a vendored copy may be compiled for per-thread default streams */

#define FREE_INLINE static inline __attribute__((always_inline))

struct free_claim {
    struct pinm_block block;
    struct pinm_note *note;
    unsigned char state; /* what it was */
};

FREE_INLINE bool free_starts_at(struct pinm_block block, size_t size_class, uintptr_t address) {
    return PINM_LOAD(block.extent->start) + block.slot * pinm_classes.size[size_class] == address;
}

/* Claims a block in state PINM_LIVE, with no lock. */
FREE_INLINE bool free_claim_live(struct pinm_block *block, size_t size_class, uintptr_t address) {
    struct pinm_extent *extent = block->extent;
    block->slot = size_class ? pinm_slot_at(size_class, address - PINM_LOAD(extent->start)) : 0;
    pinm_block_state *state = size_class ? &extent->slots[block->slot] : &extent->state;
    if (PINM_UNLIKELY(!free_starts_at(*block, size_class, address))) return false;
    if (PINM_UNLIKELY(!pinm_state_change(state, PINM_LIVE, PINM_NOT_LIVE))) return false;
    /* A bad pointer may have led to an extent that another thread was reusing. */
    if (PINM_LIKELY(PINM_LOAD(extent->size_class) == size_class && free_starts_at(*block, size_class, address)))
        return true;
    pinm_state_publish(state, PINM_LIVE);
    return false;
}

static pinmem_status free_claim_locked(void *ptr, struct pinm_block block, struct free_claim *claim) {
    char *base = pinm_block_base(block);
    if (base != ptr) {
        return PINM_FAIL(PINMEM_ERR_INVALID_PTR, "cannot free %p: it is %td bytes into a block; free its start, %p",
                         ptr, (char *)ptr - base, (void *)base);
    }
    pinm_block_state *state = pinm_block_state_of(block);
    *claim = (struct free_claim){block, pinm_note_find(block), PINM_LOAD(*state)};
    if (claim->note && claim->note->pins && !pinm_arena_inherited(block.extent->arena)) {
        return PINM_FAIL(PINMEM_ERR_BUSY, "cannot free %p: a range inside it is pinned; call pinmem_unpin first", ptr);
    }
    if (claim->state == PINM_NOT_LIVE || !pinm_state_change(state, claim->state, PINM_NOT_LIVE)) {
        return PINM_FAIL(PINMEM_ERR_INVALID_PTR, "cannot free %p: another thread has just freed it; free a block once",
                         ptr);
    }
    if (claim->state != PINM_LIVE && !PINM_LOAD(block.extent->size_class)) block.extent->repeat_size = 0;
    return PINMEM_OK;
}

static pinmem_status free_claim(void *ptr, struct free_claim *claim) {
    *claim = (struct free_claim){.block.extent = pinm_map_get((uintptr_t)ptr / PINM_PAGE), .state = PINM_LIVE};
    struct pinm_extent *extent = claim->block.extent;
    if (extent && PINM_LOAD(extent->state) <= PINM_LIVE &&
        free_claim_live(&claim->block, PINM_LOAD(extent->size_class), (uintptr_t)ptr)) {
        return PINMEM_OK;
    }
    struct pinm_block block = pinm_block_find_and_lock(ptr);
    if (!block.extent) {
        return PINM_FAIL(
            PINMEM_ERR_INVALID_PTR,
            "cannot free %p: it is not a live block; check for a second free, or a pointer from another allocator",
            ptr);
    }
    pinmem_status status = free_claim_locked(ptr, block, claim);
    pinm_spin_unlock(&block.extent->arena->lock);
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
    struct free_claim claim;
    pinmem_status status = free_claim(ptr, &claim);
    if (status) return status;

    bool devices = PINMEM_BACKEND_IS_GPU && !pinm_pools.runtime_lost;
    struct pinm_obstacle obstacle = PINM_OBSTACLE(PINM_CLEAR);
    struct pinm_arena *arena = claim.block.extent->arena;
    size_t size = claim.note ? claim.note->size : pinm_block_size(claim.block);
    bool committed = false;
    if (devices && (stream || (claim.note && claim.note->stream_count))) {
        struct pinm_waiters waiters = {0};
        pinmem_backend_scope scope;
        pinmem_backend_enter(&scope);
        obstacle = free_record(&scope, claim.note, stream, &waiters);
        /* A free that waits has recorded them only to refuse a stream that is capturing. */
        committed = !obstacle.kind && !now;
        if (committed) {
            pinm_pending_commit(&scope, waiters, claim.block, claim.note);
        } else {
            pinm_pending_cancel(waiters);
        }
        pinmem_backend_leave(&scope);
    }
    if (devices && now && !obstacle.kind) obstacle = pinm_obstacle_of_code(free_wait_devices());

    if (obstacle.kind && !pinmem_backend_is_unloading(obstacle.code)) {
        pinm_spin_lock(&arena->lock);
        pinm_state_publish(pinm_block_state_of(claim.block), claim.state);
        pinm_spin_unlock(&arena->lock);
        return pinm_obstacle_explain(obstacle, "free a block of", size, NULL);
    }
    if (pinm_pools.watched) pinm_watch_freed(arena, size);
    if (!committed) pinm_watch_release(claim.block, claim.note, now);
    return PINMEM_OK;
}

/* The first time that a thread frees a block of a pool, or when its cache is full. */
static __attribute__((noinline)) pinmem_status free_uncached(struct pinm_block block, uint32_t now) {
    struct pinm_arena *arena = block.extent->arena;
    if (!pinm_arena_inherited(arena)) (void)pinm_cache_get(arena->pool);
    pinm_release(block, now);
    return PINMEM_OK;
}

static __attribute__((noinline)) pinmem_status free_to_heap(void *ptr, struct pinm_extent *extent, uint32_t now) {
    struct pinm_arena *arena = extent->arena;
    pinm_spin_lock(&arena->lock);
    /* Acquire: pairs with pinm_state_publish, which a slow allocation calls with no lock. */
    bool valid = atomic_load_explicit(&extent->state, memory_order_acquire) == PINM_LIVE_HEAP &&
                 PINM_LOAD(extent->start) == (uintptr_t)ptr;
    if (PINM_LIKELY(valid)) {
        PINM_STORE(extent->state, PINM_NOT_LIVE);
        pinm_arena_put_large(arena, extent, now);
    }
    pinm_spin_unlock(&arena->lock);
    return PINM_LIKELY(valid) ? PINMEM_OK : free_slow(ptr, NULL, now);
}

/* A free that has no device to wait for. */
FREE_INLINE pinmem_status free_at_once(void *ptr, uint32_t now) {
    struct pinm_block block = {pinm_map_get((uintptr_t)ptr / PINM_PAGE), 0};
    if (PINM_UNLIKELY(!block.extent)) return free_slow(ptr, NULL, now);
    size_t size_class = PINM_LOAD(block.extent->size_class);
    if (size_class) {
        if (PINM_UNLIKELY(!free_claim_live(&block, size_class, (uintptr_t)ptr))) return free_slow(ptr, NULL, now);
        return PINM_LIKELY(pinm_release_to_cache(block, size_class, now)) ? PINMEM_OK : free_uncached(block, now);
    }
    if (PINM_LOAD(block.extent->state) != PINM_LIVE) return free_to_heap(ptr, block.extent, now);
    if (PINM_UNLIKELY(!free_claim_live(&block, 0, (uintptr_t)ptr))) return free_slow(ptr, NULL, now);
    return PINM_LIKELY(pinm_release_to_cache(block, 0, now)) ? PINMEM_OK : free_uncached(block, now);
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
