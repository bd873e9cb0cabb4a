/* The allocation calls. */
#include <string.h>

#include <pinmem/backends/memory.h>

#include "src/os/callsite.h"
#include "src/os/error.h"
#include "src/os/memory.h"
#include "src/os/trace.h"
#include "src/pool/budget.h"
#include "src/pool/start.h"
#include "src/pool/supply.h"
#include "src/pool/watch.h"

#define ALLOC_ALIGNMENT_MAX ((size_t)1 << 30)
#define ALLOC_LEARN_EVERY 32 /* misses: a size that repeats is soon picked, and scattered ones cost little */
#define ALLOC_CROWD 8192     /* blocks in an arena */
#define ALLOC_INLINE static inline __attribute__((always_inline))

/* The size for which any block has the alignment, or 0 if there is none. */
ALLOC_INLINE size_t alloc_natural_size(size_t size, size_t alignment) {
    if (alignment <= 64) return size + !size;
    size_t padded = PINM_ROUND_UP(size + !size, alignment);
    if (padded <= PINM_SMALL_MAX) return padded;
    return alignment <= (size < PINM_PAGE_ALIGNED_FROM ? PINM_GRAIN : PINM_PAGE) ? size : 0;
}

static struct pinm_obstacle alloc_refuse_hopeless(struct pinmem_pool *pool, size_t size) {
    pinm_pools_lock();
    size_t pages = size > PINM_SIZE_MAX ? SIZE_MAX : PINM_ROUND_UP(size + !size, pinm_classes.page_size);
    struct pinm_obstacle obstacle = pinm_budget_check(pages > pool->limit ? pool : NULL, pages);
    pinm_pools_unlock();
    return obstacle.kind ? obstacle : PINM_OBSTACLE(PINM_NO_MAPPING);
}

static struct pinm_obstacle alloc_attempt(struct pinmem_pool *pool, void **ptr, size_t size, size_t alignment,
                                          const void *call_site, bool polling) {
    if (pinm_pools.runtime_lost) return PINM_OBSTACLE(PINM_RUNTIME_LOST);
    if (pinm_supply_is_hopeless(pool, size)) return alloc_refuse_hopeless(pool, size);
    struct pinm_cache *cache = pinm_cache_get(pool);
    if (!cache) return PINM_OBSTACLE(PINM_NO_BOOKKEEPING);

    cache->allocates = true;
    struct pinm_block block;
    size_t padded = pinm_pools.watched ? pinm_watch_padded(pool, size) : size;
    struct pinm_repeat *repeat = pinm_cache_repeat(cache, size);
    if (size <= PINM_SMALL_MAX || !alloc_natural_size(size, alignment) || PINM_LOAD(repeat->size) != size)
        repeat = NULL;
    struct pinm_obstacle obstacle = pinm_supply(cache, pinm_shape_of(padded, alignment), repeat, polling, &block);
    if (padded != size && pinm_obstacle_is_shortage(obstacle)) {
        obstacle = pinm_supply(cache, pinm_shape_of(size, alignment), NULL, polling, &block);
    }
    if (obstacle.kind) return obstacle;

    if (pinm_pools.watched) {
        if (!pinm_watch_allocated(block, size, call_site)) return PINM_OBSTACLE(PINM_NO_BOOKKEEPING);
    } else if (PINM_LOAD(block.extent->size_class)) {
        pinm_state_publish(pinm_block_state_of(block), PINM_LIVE);
    } else {
        block.extent->repeat_size = size;
        pinm_state_publish(&block.extent->state, repeat ? PINM_LIVE : PINM_LIVE_HEAP);
    }
    *ptr = pinm_block_base(block);
    return obstacle;
}

static pinmem_status alloc_prepare(struct pinmem_pool **pool, void **ptr) {
    if (!ptr)
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "ptr is NULL; pass the address of the pointer that is to get the block");
    *ptr = NULL;
    return pinm_start_pool(pool);
}

/* As a call site, it makes a call that the fast paths cannot serve fail with no message. */
static const char alloc_fast_only;

static __attribute__((noinline)) pinmem_status alloc_slow(struct pinmem_pool *pool, void **ptr, size_t size,
                                                          size_t alignment, const void *call_site) {
    if (call_site == &alloc_fast_only) return PINMEM_ERR_NOT_FOUND;
    pinmem_status status = alloc_prepare(&pool, ptr);
    if (status) return status;
    if (!alignment || alignment & (alignment - 1) || alignment > ALLOC_ALIGNMENT_MAX) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot align to %zu bytes; use a power of two up to 1 GiB", alignment);
    }
    struct pinm_obstacle obstacle = alloc_attempt(pool, ptr, size, alignment, call_site, false);
    return obstacle.kind ? pinm_obstacle_explain(obstacle, "pin", size, pool) : PINMEM_OK;
}

/* These three return NULL to send the call down the slow path. They go between entering and leaving the cache. */

ALLOC_INLINE void *alloc_small(struct pinm_cache *cache, size_t size) {
    size_t size_class = pinm_class_of(size), count = PINM_LOAD(cache->counts[size_class]);
    if (PINM_UNLIKELY(!count)) return NULL;
    pinm_block_state *state = cache->slots[size_class][count - 1];
    struct pinm_block block = pinm_block_of_slot_state(state);
    uintptr_t address = PINM_LOAD(block.extent->start) + block.slot * pinm_classes.size[size_class];
    PINM_STORE(cache->counts[size_class], (unsigned char)(count - 1));
    pinm_state_publish(state, PINM_LIVE);
    if (!address) __builtin_unreachable();
    return (void *)address;
}

ALLOC_INLINE void *alloc_repeated(struct pinm_repeat *repeat) {
    struct pinm_extent *extent = pinm_cache_pop_large(repeat);
    pinm_state_publish(&extent->state, PINM_LIVE);
    return (void *)PINM_LOAD(extent->start);
}

/* Needs the home arena's lock too. */
ALLOC_INLINE void *alloc_from_heap(struct pinm_arena *arena, size_t size, bool repeats) {
    struct pinm_shape shape = pinm_shape_large(size);
    struct pinm_extent *owner = pinm_heap_find(&arena->heap, shape.size);
    if (PINM_UNLIKELY(!owner || !arena->heap.spare || !pinm_gap_holds(owner, shape.size, shape.alignment))) return NULL;
    struct pinm_extent *extent = pinm_arena_take_large(arena, owner, shape);
    if (repeats) extent->repeat_size = size;
    pinm_state_publish(&extent->state, repeats ? PINM_LIVE : PINM_LIVE_HEAP);
    return (void *)PINM_LOAD(extent->start);
}

ALLOC_INLINE pinmem_status alloc_finish(struct pinm_cache *cache, void *address, void **ptr, size_t size,
                                        size_t alignment, const void *call_site) {
    pinm_cache_leave(cache);
    if (PINM_UNLIKELY(!address)) return alloc_slow(cache->home->pool, ptr, size, alignment, call_site);
    *ptr = address;
    return PINMEM_OK;
}

/* Without the bias, and now and then with it, to learn a size and to merge what other threads have freed. */
static __attribute__((noinline)) pinmem_status alloc_large_locking(struct pinm_cache *cache, void **ptr, size_t size,
                                                                   size_t alignment, const void *call_site,
                                                                   bool repeats) {
    struct pinm_arena *home = cache->home;
    bool due = cache->misses % ALLOC_LEARN_EVERY == 0;
    pinm_seat_mark(&cache->seat, PINM_LOCKING);
    cache->allocates = true;
    size_t key = pinm_cache_key(cache, size);
    if (due && !repeats) pinm_cache_learn(cache, key);
    pinm_lock(&home->lock);
    if (due && PINM_LOAD(home->inbox_count)) pinm_arena_collect(home);
    bool crowded = home->blocks_out >= ALLOC_CROWD && home->bytes_out > home->blocks_out * PINM_SMALL_MAX;
    cache->rounding = crowded ? PINM_GRAIN - 1 : 0;
    void *address = alloc_from_heap(home, key, repeats);
    pinm_unlock(&home->lock);
    return alloc_finish(cache, address, ptr, size, alignment, call_site);
}

/* Out of line, so that the cached paths save no registers. */
static __attribute__((noinline)) pinmem_status alloc_large(struct pinm_cache *cache, void **ptr, size_t size,
                                                           size_t alignment, const void *call_site, bool repeats) {
    if (PINM_UNLIKELY(size > PINM_SIZE_MAX)) return alloc_finish(cache, NULL, ptr, size, alignment, call_site);
    if (PINM_UNLIKELY(++cache->misses % ALLOC_LEARN_EVERY == 0 || !pinm_seat_holds(&cache->seat, &cache->home->lock))) {
        return alloc_large_locking(cache, ptr, size, alignment, call_site, repeats);
    }
    void *address = alloc_from_heap(cache->home, pinm_cache_key(cache, size), repeats);
    return alloc_finish(cache, address, ptr, size, alignment, call_site);
}

ALLOC_INLINE pinmem_status alloc_block(struct pinmem_pool *pool, void **ptr, size_t size, size_t alignment,
                                       const void *call_site) {
    struct pinm_cache *cache = pinm_cache_find(pool ? pool->index : 0);
    bool valid = ptr && alignment - 1 < PINM_PAGE && !(alignment & (alignment - 1));
    size_t natural = alloc_natural_size(size, alignment);
    if (PINM_UNLIKELY(!valid || !natural || !pinm_cache_enter(cache, PINM_BRIEFLY))) {
        return alloc_slow(pool, ptr, size, alignment, call_site);
    }
    if (natural <= PINM_SMALL_MAX)
        return alloc_finish(cache, alloc_small(cache, natural), ptr, size, alignment, call_site);
    size_t key = pinm_cache_key(cache, size);
    struct pinm_repeat *repeat = pinm_cache_repeat(cache, key);
    bool repeats = PINM_LOAD(repeat->size) == key;
    if (!repeats || !repeat->first) return alloc_large(cache, ptr, size, alignment, call_site, repeats);
    return alloc_finish(cache, alloc_repeated(repeat), ptr, size, alignment, call_site);
}

static __attribute__((cold)) pinmem_status alloc_overflow(void **ptr, size_t count, size_t size) {
    if (ptr) *ptr = NULL;
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "%zu elements of %zu bytes overflow a size_t; check for a negative count",
                     count, size);
}

pinmem_status pinmem_malloc(void **ptr, size_t size) {
    return alloc_block(NULL, ptr, size, 1, PINM_CALLSITE_HERE());
}

pinmem_status pinmem_pool_malloc(pinmem_pool *pool, void **ptr, size_t size) {
    return alloc_block(pool, ptr, size, 1, PINM_CALLSITE_HERE());
}

pinmem_status pinmem_pool_malloc_for(pinmem_pool *pool, void **ptr, size_t size, size_t alignment,
                                     const void *call_site) {
    return alloc_block(pool, ptr, size, alignment, call_site);
}

pinmem_status pinmem_malloc_aligned(void **ptr, size_t size, size_t alignment) {
    return alloc_block(NULL, ptr, size, alignment, PINM_CALLSITE_HERE());
}

pinmem_status pinmem_pool_malloc_aligned(pinmem_pool *pool, void **ptr, size_t size, size_t alignment) {
    return alloc_block(pool, ptr, size, alignment, PINM_CALLSITE_HERE());
}

pinmem_status pinmem_pool_malloc_array(pinmem_pool *pool, void **ptr, size_t count, size_t size, size_t alignment) {
    size_t bytes;
    if (PINM_UNLIKELY(__builtin_mul_overflow(count, size, &bytes))) return alloc_overflow(ptr, count, size);
    return alloc_block(pool, ptr, bytes, alignment, PINM_CALLSITE_HERE());
}

pinmem_status pinmem_calloc(void **ptr, size_t count, size_t size) {
    size_t bytes;
    if (PINM_UNLIKELY(__builtin_mul_overflow(count, size, &bytes))) return alloc_overflow(ptr, count, size);
    pinmem_status status = alloc_block(NULL, ptr, bytes, 1, PINM_CALLSITE_HERE());
    if (status == PINMEM_OK && *ptr) memset(*ptr, 0, bytes);
    return status;
}

/* Whether other threads and streams could ever make the room that an attempt lacked. */
static bool alloc_worth_waiting(const struct pinmem_pool *pool, size_t size, struct pinm_obstacle obstacle) {
    if (!pinm_obstacle_is_shortage(obstacle) || pinm_supply_is_hopeless(pool, size)) return false;
    bool lock_limit = obstacle.kind == PINM_BACKEND_SAYS && pinmem_backend_status(obstacle.code) == PINMEM_ERR_LIMIT;
    return !lock_limit || PINM_ROUND_UP(size + !size, pinm_classes.page_size) <= pinm_memory_lock_limit();
}

/* No event can wake a thread when a stream gets somewhere, so this polls. */
pinmem_status pinmem_pool_malloc_wait(pinmem_pool *pool, void **ptr, size_t size, unsigned timeout_ms) {
    if (alloc_block(pool, ptr, size, 1, &alloc_fast_only) == PINMEM_OK) return PINMEM_OK;
    pinmem_status status = alloc_prepare(&pool, ptr);
    if (status) return status;
    struct pinm_obstacle obstacle = alloc_attempt(pool, ptr, size, 1, PINM_CALLSITE_HERE(), true);
    if (!alloc_worth_waiting(pool, size, obstacle)) return pinm_obstacle_explain(obstacle, "pin", size, pool);
    uint64_t start_ns = pinm_clock_ns();
    for (unsigned round = 0;
         pinm_obstacle_is_shortage(obstacle) && pinm_clock_ns() - start_ns < timeout_ms * PINM_NS_PER_MS;) {
        pinm_spin_sleep(&round);
        obstacle = alloc_attempt(pool, ptr, size, 1, PINM_CALLSITE_HERE(), true);
    }
    pinm_trace_slice(pool->label, "wait for room", start_ns, &(struct pinm_trace_value){"bytes", size}, 1);
    status = pinm_obstacle_explain(obstacle, "pin", size, pool);
    if (!pinm_obstacle_is_shortage(obstacle)) return status;
    return PINM_FAIL(PINMEM_ERR_TIMEOUT, "no room within %u ms: %s", timeout_ms, pinmem_last_error());
}
