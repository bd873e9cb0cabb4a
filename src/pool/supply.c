#include "src/pool/supply.h"

#include "src/pool/budget.h"
#include "src/pool/chunk.h"
#include "src/pool/growth.h"
#include "src/pool/pending.h"
#include "src/pool/reclaim.h"
#include "src/pool/watch.h"

#define SUPPLY_RESCUES 16
#define SUPPLY_SMALL_POOL (4 * PINM_MIB)

struct supply_request {
    struct pinm_cache *cache;
    struct pinmem_pool *pool;
    struct pinm_shape shape;
    struct pinm_repeat *repeat;
    size_t need; /* the usable size of a chunk that is sure to hold the block */
    struct pinm_block block;
    struct pinm_obstacle obstacle;
    bool polling;
    bool pinned_reserve;
    bool thorough; /* a refusal is near, so every gap is tried */
};

/* The functions that return bool say whether the request is settled, with a block or with an obstacle that stays. */

static bool supply_take_locked(struct supply_request *request, struct pinm_arena *arena) {
    enum pinm_taken taken = pinm_arena_take(arena, request->shape, request->thorough, &request->block);
    if (taken == PINM_NO_ROOM) return false;
    request->obstacle = PINM_OBSTACLE(taken == PINM_TAKEN ? PINM_CLEAR : PINM_NO_BOOKKEEPING);
    if (taken == PINM_TAKEN && request->shape.size_class && pinm_cache_enter(request->cache, PINM_LOCKING)) {
        pinm_cache_fill(request->cache, request->block.extent);
        pinm_cache_leave(request->cache);
    }
    return true;
}

static bool supply_take(struct supply_request *request, struct pinm_arena *arena) {
    pinm_arena_lock(arena);
    bool settled = supply_take_locked(request, arena);
    pinm_arena_unlock(arena);
    return settled;
}

/* The block is cut before another thread can see the chunk. Needs pinm_pools.lock. */
static bool supply_take_with_chunk(struct supply_request *request, struct pinm_chunk *chunk) {
    struct pinm_arena *home = request->cache->home;
    pinm_arena_lock(home);
    pinm_chunk_attach(chunk, home);
    bool settled = request->need && supply_take_locked(request, home);
    pinm_arena_unlock(home);
    return settled;
}

static bool supply_borrow(struct supply_request *request) {
    struct pinm_arena *arena;
    for (size_t i = 0; (arena = pinm_pool_arena(request->pool, i)); i++) {
        if (arena != request->cache->home && supply_take(request, arena)) return true;
    }
    return false;
}

static bool supply_take_anywhere(struct supply_request *request) {
    return supply_take(request, request->cache->home) || supply_borrow(request);
}

/* Moves another arena's smallest idle chunk that will do to this thread's, so that the two do not share a lock. */
static bool supply_adopt(struct supply_request *request) {
    struct pinm_chunk *best = NULL;
    pinm_pools_lock();
    PINM_LIST_EACH(link, &request->pool->chunks) {
        struct pinm_chunk *chunk = PINM_CHUNK_OF(link);
        size_t usable = pinm_chunk_usable(chunk);
        if (chunk->is_reserve || chunk->anchor.arena == request->cache->home || usable < request->need) continue;
        if ((!best || usable < pinm_chunk_usable(best)) && pinm_chunk_is_idle(chunk)) best = chunk;
    }
    bool settled = best && pinm_chunk_detach(best, 0) && supply_take_with_chunk(request, best);
    pinm_pools_unlock();
    return settled;
}

static bool supply_search(struct supply_request *request) {
    struct pinm_cache *cache = request->cache;
    if (supply_take(request, cache->home)) return true;
    /* Looking for an idle chunk takes the process's lock, so a thread that lives off other arenas does it seldom. */
    if (pinm_pool_arena(request->pool, 1) && cache->borrowings++ % 32 == 0 && supply_adopt(request)) {
        cache->borrowings = 0;
        return true;
    }
    return supply_borrow(request);
}

static bool supply_pin(struct supply_request *request, size_t size, bool exact, bool is_reserve) {
    struct pinm_chunk *chunk;
    request->obstacle = pinm_chunk_pin(request->pool, size, exact, &chunk);
    if (request->obstacle.kind) return !pinm_obstacle_is_shortage(request->obstacle);
    chunk->is_reserve = is_reserve;
    request->pinned_reserve = is_reserve;
    if (is_reserve) request->pool->reserve_state = PINM_RESERVE_HELD;
    request->pool->rescues = request->cache->flushes = 0;
    supply_take_with_chunk(request, chunk);
    pinm_pools_unlock();
    return true;
}

/* A pool that is a little too small for a slab of each class beside its large blocks would flush at almost every call,
 * so it grows, without unpinning. If that is refused it tries again after twice as many flushes. */
static bool supply_stop_thrashing(struct supply_request *request) {
    struct pinmem_pool *pool = request->pool;
    unsigned flushes = ++request->cache->flushes;
    if (flushes < SUPPLY_RESCUES || flushes & (flushes - 1) || pool->reserve) return false;
    pinm_pools_lock();
    bool worthwhile = request->shape.size_class || pool->charged + request->need <= SUPPLY_SMALL_POOL;
    size_t size = pinm_growth_size(pool, request->need, 0);
    pinm_pools_unlock();
    return worthwhile && supply_pin(request, size, false, false) && !request->obstacle.kind;
}

static bool supply_take_back(struct supply_request *request) {
    struct pinmem_pool *pool = request->pool;
    (void)pinm_pending_poll(false);
    if (pool->reserve) pinm_watch_end_quarantine();
    if (pinm_cache_enter(request->cache, PINM_LOCKING)) {
        /* This is the usual way for a pipeline of a few buffers, whose last free has only just finished. */
        bool finished = request->repeat && request->repeat->first;
        if (finished) request->block.extent = pinm_cache_pop_large(request->repeat);
        bool flushed = !finished && pinm_cache_flush(request->cache);
        pinm_cache_leave(request->cache);
        if (finished || (flushed && supply_stop_thrashing(request))) return true;
    }
    if (supply_take_anywhere(request)) return true;

    /* Draining interrupts the other threads. If that keeps rescuing small blocks the pool is too tight, and grows. */
    pinm_pools_lock();
    bool worthwhile = request->need >= PINM_MIB || pool->reserve || pool->rescues++ < SUPPLY_RESCUES;
    bool settled = worthwhile && pinm_caches_drain(pool) && supply_take_anywhere(request);
    pinm_pools_unlock();
    return settled;
}

static bool supply_fits_reserve(const struct supply_request *request) {
    return request->need <= PINM_ROUND_UP(request->pool->reserve, pinm_classes.page_size);
}

/* One thread pins the reserve. The others wait for it, and then find their blocks there. */
static bool supply_pin_reserve(struct supply_request *request) {
    struct pinmem_pool *pool = request->pool;
    size_t need = request->need;
    pinm_pools_lock();
    while (pool->reserve_state == PINM_RESERVE_PINNING) pinm_budget_wait();
    enum pinm_reserve state = pool->reserve_state;
    bool fits = supply_fits_reserve(request);
    bool mine = state == PINM_RESERVE_DUE || (state == PINM_RESERVE_GONE && fits);
    if (mine) pool->reserve_state = PINM_RESERVE_PINNING;
    pinm_pools_unlock();
    if (!mine) return need && supply_take_anywhere(request);

    if (!fits) request->need = 0;
    bool settled = supply_pin(request, pool->reserve, true, true);
    for (struct pinm_retries retries = {.polling = request->polling}; !settled && state == PINM_RESERVE_DUE;) {
        settled =
            !pinm_reclaim_for_retry(&retries, request->obstacle) || supply_pin(request, pool->reserve, true, true);
    }
    request->need = need;
    if (request->pinned_reserve) return fits;

    request->obstacle.for_reserve = true;
    pinm_pools_lock();
    pool->reserve_state = state;
    pinm_budget_wake();
    pinm_pools_unlock();
    return settled;
}

struct pinm_obstacle pinm_supply_reserve(struct pinm_cache *cache) {
    struct supply_request request = {.cache = cache, .pool = cache->home->pool};
    if (request.pool->reserve) supply_pin_reserve(&request);
    return request.obstacle;
}

/* Whether unpinning the pool's idle chunks would leave its own limit room for the block. */
static bool supply_unpinning_helps(const struct supply_request *request, bool reserve) {
    struct pinmem_pool *pool = request->pool;
    pinm_pools_lock();
    size_t room = pool->limit - pool->charged;
    bool helps = request->need <= room || request->need - room <= pinm_reclaim_idle_bytes(pool, reserve);
    pinm_pools_unlock();
    return helps;
}

/* Every idle chunk is too small, so they make way for the new one. But unpinning waits for the devices, which are known
 * to be busy while frees are pending, and then it must gain a quarter of the pool. */
static bool supply_should_unpin(const struct supply_request *request) {
    struct pinmem_pool *pool = request->pool;
    if (!supply_unpinning_helps(request, false)) return false;
    if (!pinm_pending_any()) return true;
    pinm_pools_lock();
    bool worthwhile = pinm_reclaim_idle_bytes(pool, false) > pool->charged / 4;
    pinm_pools_unlock();
    return worthwhile;
}

static bool supply_grow(struct supply_request *request) {
    struct pinmem_pool *pool = request->pool;
    size_t need = request->need, released = 0;
    if (supply_should_unpin(request) && pinm_reclaim(pool, (struct pinm_reclaim){.bytes = 2 * need}, &released)) {
        released = 0;
    }
    pinm_pools_lock();
    bool whole = pinm_growth_takes_limit(pool, need);
    size_t size = pinm_growth_size(pool, need, released);
    pinm_pools_unlock();
    if (whole && supply_pin(request, pool->limit, true, false)) return true;
    for (; size > need; size = size / 2 / need * need) {
        if (supply_pin(request, size, false, false)) return true;
    }
    return supply_pin(request, need, true, false);
}

/* The last attempt before a refusal, with the caches stopped. */
static bool supply_insist(struct supply_request *request) {
    struct pinmem_pool *pool = request->pool;
    struct pinm_reclaim idle = {.bytes = SIZE_MAX};
    pinm_reclaim_blocks(pool);
    pinm_pools_lock(); /* so that no chunk changes arenas during the search */
    bool settled = supply_take_anywhere(request);
    pinm_pools_unlock();
    if (settled) return true;

    if (!supply_unpinning_helps(request, true)) return supply_pin(request, request->need, true, false);
    (void)pinm_reclaim(pool, idle, NULL);
    if (supply_pin(request, request->need, true, false)) return true;
    if (request->obstacle.kind != PINM_POOL_LIMIT) {
        size_t released;
        pinm_reclaim_blocks(NULL);
        (void)pinm_reclaim(NULL, idle, &released);
        if (released && supply_pin(request, request->need, true, false)) return true;
    }

    /* A reserve that would hold the block was in use during the search, even if it is idle by now. One that is too
     * small goes only if that is sure to make room under the limits. */
    if (supply_fits_reserve(request)) return false;
    pinm_pools_lock();
    size_t room = pinm_budget_room(pool);
    idle.reserves = request->need > room && request->need - room <= pinm_reclaim_idle_bytes(pool, true);
    pinm_pools_unlock();
    return idle.reserves && !pinm_reclaim(pool, idle, NULL) && supply_pin(request, request->need, true, false);
}

static void supply_insist_until_settled(struct supply_request *request) {
    request->thorough = true;
    pinm_pools_lock();
    pinm_caches_stop(request->pool);
    /* What another thread is pinning may have room to spare, and what it is unpinning makes room. */
    for (int round = 0; round < PINM_BUDGET_ROUNDS; round++) {
        struct pinm_budget_mark seen = pinm_budget_now();
        pinm_pools_unlock();
        bool settled = supply_insist(request);
        pinm_pools_lock();
        /* Another pool's call may wait for a device, and cannot make room under this pool's own limit. */
        bool alone = request->obstacle.kind == PINM_POOL_LIMIT && !request->pool->in_flight;
        bool waits = !alone && !request->polling;
        if (settled || !(waits ? pinm_budget_settle : pinm_budget_moved)(seen, request->obstacle)) break;
    }
    pinm_caches_resume(request->pool);
    pinm_pools_unlock();
}

bool pinm_supply_is_hopeless(const struct pinmem_pool *pool, size_t size) {
    if (size > PINM_SIZE_MAX) return true;
    size = PINM_ROUND_UP(PINM_MAX(size, 1), pinm_classes.page_size);
    return size > PINM_MIN(pool->limit, pinm_pools.limit) &&
           size > PINM_ROUND_UP(pool->reserve, pinm_classes.page_size);
}

struct pinm_obstacle pinm_supply(struct pinm_cache *cache, struct pinm_shape shape, struct pinm_repeat *repeat,
                                 bool polling, struct pinm_block *block) {
    size_t page = pinm_classes.page_size;
    struct supply_request request = {
        .cache = cache,
        .pool = cache->home->pool,
        .shape = shape,
        .repeat = repeat,
        .polling = polling,
        .need = PINM_ROUND_UP(shape.size, page) + PINM_MAX(shape.alignment, page) - page,
    };
    bool settled = supply_search(&request) || supply_take_back(&request) ||
                   (request.pool->reserve && supply_pin_reserve(&request)) || supply_grow(&request);
    if (!settled) supply_insist_until_settled(&request);
    *block = request.block;
    return request.obstacle;
}
