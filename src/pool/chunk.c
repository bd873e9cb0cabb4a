#include "src/pool/chunk.h"

#include <stdlib.h>

#include <pinmem/backends/host/map.h>
#include <pinmem/backends/memory.h>

#include "src/os/checker.h"
#include "src/os/memory.h"
#include "src/os/trace.h"
#include "src/pool/budget.h"
#include "src/pool/watch.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

/* From this size on, reading what the machine has available costs little beside the pinning. */
#define CHUNK_CHECKED_FROM (16 * PINM_MIB)

/* From this total on, a huge page of the page map costs under 1% of what is pinned. */
#define CHUNK_DENSE_FROM (256 * PINM_MIB)

static size_t chunk_lead(void) {
    return PINMEM_BACKEND_IS_GPU ? pinm_classes.page_size : 0;
}

size_t pinm_chunk_overhead(void) {
    return chunk_lead() + (pinm_pools.checked ? pinm_classes.page_size : 0);
}

/* The runtimes' own allocations cannot be bound to nodes, and only they can be write-combined. Registering gains its
 * speed from huge pages. */
static bool chunk_should_map(const struct pinmem_pool *pool, size_t span) {
    if (!PINMEM_BACKEND_IS_GPU || pool->flags & PINMEM_MAP_AND_REGISTER || pool->numa_nodes) return true;
    if (pool->flags & (PINMEM_WRITE_COMBINED | PINMEM_NO_HUGE_PAGES)) return false;
    return span >= pinmem_host_huge_page_size() && pinmem_backend_prefers_registering();
}

static struct pinm_obstacle chunk_register(const struct pinm_chunk *chunk) {
    const struct pinmem_pool *pool = chunk->pool;
    int error = pool->numa_nodes ? pinm_memory_bind(chunk->base, chunk->span, pool->numa_nodes) : 0;
    if (error) return PINM_OBSTACLE(PINM_NO_BINDING, .code = error);
    if (PINMEM_BACKEND_IS_GPU) {
        /* After a fork, a write by the parent must not move its pages away from under the device. */
        (void)madvise(chunk->base, chunk->span, MADV_DONTFORK);
        /* So that less time is spent inside the driver, which brings in whatever this does not. */
        (void)madvise(chunk->base, chunk->span, MADV_POPULATE_WRITE);
    }
    return pinm_obstacle_of_code(pinmem_backend_register(chunk->base, chunk->span, pool->flags));
}

static struct pinm_obstacle chunk_acquire(struct pinm_chunk *chunk) {
    if (chunk->span >= CHUNK_CHECKED_FROM) {
        uint64_t available = pinm_memory_read("").available;
        if (chunk->span > available) return PINM_OBSTACLE(PINM_UNAVAILABLE, .figure = available);
    }
    chunk->is_mapped = chunk_should_map(chunk->pool, chunk->span);
    if (!chunk->is_mapped) {
        void *base = NULL;
        int code = pinmem_backend_alloc(&base, chunk->span, chunk->pool->flags);
        chunk->base = base;
        return pinm_obstacle_of_code(code);
    }
    chunk->base = pinmem_host_map(0, chunk->span, chunk->pool->flags);
    if (!chunk->base) return PINM_OBSTACLE(PINM_NO_MAPPING);
    struct pinm_obstacle obstacle = chunk_register(chunk);
    if (obstacle.kind) munmap(chunk->base, chunk->span);
    return obstacle;
}

static int chunk_return(const struct pinm_chunk *chunk) {
    if (!chunk->is_mapped) return pinmem_backend_free(chunk->base);
    /* Unmapping unlocks the pages, and sooner than munlock would. */
    int code = PINMEM_BACKEND_IS_GPU ? pinmem_backend_unregister(chunk->base, chunk->span) : 0;
    if (!code) munmap(chunk->base, chunk->span);
    return code;
}

static struct pinm_obstacle chunk_create(struct pinmem_pool *pool, size_t usable, bool dense,
                                         struct pinm_chunk **created) {
    struct pinm_chunk *chunk = aligned_alloc(_Alignof(struct pinm_chunk), sizeof *chunk);
    if (!chunk) return PINM_OBSTACLE(PINM_NO_BOOKKEEPING);
    *chunk = (struct pinm_chunk){.pool = pool, .span = usable + pinm_chunk_overhead()};
    struct pinm_obstacle obstacle = chunk_acquire(chunk);
    if (!obstacle.kind && !pinm_map_prepare((uintptr_t)chunk->base, chunk->span, dense)) {
        (void)chunk_return(chunk);
        obstacle = PINM_OBSTACLE(PINM_NO_BOOKKEEPING);
    }
    if (obstacle.kind) {
        free(chunk);
        return obstacle;
    }
    /* A runtime's allocation need not start on a page. */
    uintptr_t first = ((uintptr_t)chunk->base + chunk_lead()) & ~(pinm_classes.page_size - 1);
    PINM_STORE(chunk->anchor.end, first);
    PINM_STORE(chunk->anchor.start, first + usable);
    chunk->anchor.freed_at = pinm_clock_seconds();
    if (pinm_pools.checked) pinm_checker_add_chunk(chunk->base, chunk->span);
    *created = chunk;
    return obstacle;
}

struct pinm_obstacle pinm_chunk_pin(struct pinmem_pool *pool, size_t size, bool exact, struct pinm_chunk **chunk) {
    if (!pinm_runtime_use()) return PINM_OBSTACLE(PINM_RUNTIME_LOST);
    size_t usable = PINM_ROUND_UP(size, pinm_classes.page_size), span = usable + pinm_chunk_overhead();
    pinm_pools_lock();
    struct pinm_obstacle obstacle = pinm_budget_check(pool, exact ? size : span);
    size_t charge = PINM_MIN(span, pinm_budget_room(pool));
    bool dense = pinm_budget_charged() >= CHUNK_DENSE_FROM;
    if (!obstacle.kind) pinm_budget_begin(pool, charge);
    pinm_pools_unlock();
    if (obstacle.kind) return obstacle;

    uint64_t start_ns = pinm_clock_ns();
    obstacle = chunk_create(pool, usable, dense, chunk);
    uint64_t spent_ns = pinm_clock_ns() - start_ns;
    pinm_trace_slice(pool->label, obstacle.kind ? "pin refused" : "pin", start_ns,
                     &(struct pinm_trace_value){"bytes", span}, 1);

    pinm_pools_lock();
    pinm_budget_end(pool, obstacle.kind ? charge : 0, !obstacle.kind);
    pool->history.pin_ns += spent_ns;
    if (obstacle.kind) {
        pinm_pools_unlock();
        return obstacle;
    }
    (*chunk)->charge = charge;
    pinm_list_append(&pool->chunks, &(*chunk)->link);
    pool->history.pin_calls++;
    pool->history.pinned += charge;
    pool->history.peak_pinned = PINM_MAX(pool->history.peak_pinned, pool->history.pinned);
    pinm_watch_trace(pool);
    return obstacle;
}

void pinm_chunk_attach(struct pinm_chunk *chunk, struct pinm_arena *arena) {
    chunk->anchor.arena = arena;
    pinm_heap_add_chunk(&arena->heap, &chunk->anchor);
}

bool pinm_chunk_detach(struct pinm_chunk *chunk, uint32_t seconds) {
    struct pinm_arena *arena = chunk->anchor.arena;
    pinm_arena_lock(arena);
    bool idle = pinm_gap_is_whole_chunk(&chunk->anchor) && pinm_clock_seconds() - chunk->anchor.freed_at >= seconds;
    if (idle) pinm_heap_unlist_gap(&arena->heap, &chunk->anchor);
    pinm_arena_unlock(arena);
    if (idle) pinm_map_clear_coarse(PINM_LOAD(chunk->anchor.end), pinm_chunk_usable(chunk));
    return idle;
}

bool pinm_chunk_is_idle(struct pinm_chunk *chunk) {
    pinm_arena_lock(chunk->anchor.arena);
    bool idle = pinm_gap_is_whole_chunk(&chunk->anchor);
    pinm_arena_unlock(chunk->anchor.arena);
    return idle;
}

void pinm_chunk_doom(struct pinm_chunk *chunk, struct pinm_link *doomed) {
    pinm_list_remove(&chunk->link);
    pinm_list_append(doomed, &chunk->link);
    pinm_budget_begin_unpin(chunk->pool);
}

static void chunk_reprieve(struct pinm_chunk *chunk) {
    struct pinm_arena *arena = chunk->anchor.arena;
    pinm_pools_lock();
    pinm_list_append(&chunk->pool->chunks, &chunk->link);
    pinm_arena_lock(arena);
    pinm_chunk_attach(chunk, arena);
    pinm_arena_unlock(arena);
    pinm_budget_end_unpin(chunk->pool, 0);
    pinm_pools_unlock();
}

static int chunk_unpin(struct pinm_chunk *chunk) {
    struct pinmem_pool *pool = chunk->pool;
    uint64_t start_ns = pinm_clock_ns();
    /* Both come first, because the addresses may be another chunk's as soon as they are returned. */
    pinm_map_discard(PINM_LOAD(chunk->anchor.end), pinm_chunk_usable(chunk));
    if (pinm_pools.checked) pinm_checker_remove_chunk(chunk->base, chunk->span);
    int code = chunk_return(chunk);
    if (code) {
        if (pinm_pools.checked) pinm_checker_add_chunk(chunk->base, chunk->span);
        return code;
    }
    pinm_trace_slice(pool->label, "unpin", start_ns, &(struct pinm_trace_value){"bytes", chunk->span}, 1);

    pinm_pools_lock();
    if (chunk->is_reserve) pool->reserve_state = PINM_RESERVE_GONE;
    pool->history.unpin_ns += pinm_clock_ns() - start_ns;
    pool->history.unpin_calls++;
    pool->history.pinned -= chunk->charge;
    pinm_watch_trace(pool);
    pinm_budget_end_unpin(pool, chunk->charge);
    pinm_pools_unlock();
    free(chunk);
    return 0;
}

int pinm_chunks_unpin(struct pinm_link *doomed) {
    int code = 0;
    PINM_LIST_EACH(link, doomed) {
        if (!code) code = chunk_unpin(PINM_CHUNK_OF(link));
        if (code) chunk_reprieve(PINM_CHUNK_OF(link));
    }
    return code;
}

bool pinm_chunks_overlap(uintptr_t start, uintptr_t end) {
    bool overlap = false;
    pinm_pools_lock();
    PINM_LIST_EACH(pool, &pinm_pools.open) {
        PINM_LIST_EACH(link, &PINM_POOL_OF(pool)->chunks) {
            uintptr_t base = (uintptr_t)PINM_CHUNK_OF(link)->base;
            overlap |= start < base + PINM_CHUNK_OF(link)->span && base < end;
        }
    }
    pinm_pools_unlock();
    return overlap;
}
