#include "src/pool/lifecycle.h"

#include <stdlib.h>

#include "src/os/fork.h"
#include "src/os/unload.h"
#include "src/pool/budget.h"
#include "src/pool/cache.h"
#include "src/pool/chunk.h"
#include "src/pool/pending.h"
#include "src/pool/pins.h"
#include "src/pool/reclaim.h"
#include "src/pool/watch.h"

/* What a forked child inherited. Its blocks are freed into these arenas, which nothing allocates from. The chunks stay
 * mapped, so no newer block can have the address of an inherited one. */
static struct pinm_arena *lifecycle_arenas;
static struct pinm_link lifecycle_chunks = PINM_LIST_INIT(lifecycle_chunks);

static void lifecycle_each_pool(void (*visit)(struct pinmem_pool *pool)) {
    PINM_LIST_EACH(link, &pinm_pools.open) visit(PINM_POOL_OF(link));
    PINM_LIST_EACH(link, &pinm_pools.closed) visit(PINM_POOL_OF(link));
}

static void lifecycle_each_arena(void (*visit)(struct pinm_arena *arena)) {
    struct pinm_arena *arena;
    for (arena = lifecycle_arenas; arena; arena = arena->next_inherited) visit(arena);
    for (int closed = 0; closed < 2; closed++) {
        PINM_LIST_EACH(link, closed ? &pinm_pools.closed : &pinm_pools.open) {
            for (size_t i = 0; (arena = pinm_pool_arena(PINM_POOL_OF(link), i)); i++) visit(arena);
        }
    }
}

static void lifecycle_lock_arena(struct pinm_arena *arena) {
    pinm_arena_lock(arena);
    pinm_lock_unbias(&arena->lock); /* this thread's too: the child has no seats */
    pinm_spin_lock(&arena->inbox_lock);
}

static void lifecycle_unlock_arena(struct pinm_arena *arena) {
    pinm_spin_unlock(&arena->inbox_lock);
    pinm_arena_unlock(arena);
}

static void lifecycle_before_fork(void) {
    pthread_mutex_lock(&pinm_pins_lock);
    pinm_pools_lock();
    pinm_spin_lock(&pinm_pending_lock);
    pinm_spin_lock(&pinm_quarantine_lock);
    lifecycle_each_arena(lifecycle_lock_arena);
}

static void lifecycle_after_fork(void) {
    lifecycle_each_arena(lifecycle_unlock_arena);
    pinm_spin_unlock(&pinm_quarantine_lock);
    pinm_spin_unlock(&pinm_pending_lock);
    pinm_pools_unlock();
    pthread_mutex_unlock(&pinm_pins_lock);
}

static void lifecycle_inherit(struct pinmem_pool *pool) {
    struct pinm_arena *arena;
    for (size_t i = 0; (arena = pinm_pool_arena(pool, i)); i++) {
        arena->cache_index = PINM_INHERITED;
        arena->next_inherited = lifecycle_arenas;
        lifecycle_arenas = arena;
        PINM_STORE(pool->arenas[i], NULL);
    }
    PINM_LIST_EACH(link, &pool->chunks) pinm_list_append(&lifecycle_chunks, link);
    pinm_list_init(&pool->chunks);
    pool->stops = !PINM_LOAD(pool->open);
    pool->in_flight = 0;
    pool->charged = 0;
    pool->reserve_state = PINM_RESERVE_GONE;
    pool->history = (struct pinm_history){0};
    PINM_STORE(pool->pending_blocks, 0);
    PINM_STORE(pool->pending_bytes, 0);
}

static void lifecycle_in_child(void) {
    pinm_pools.runtime_lost = PINMEM_BACKEND_IS_GPU && PINM_LOAD(pinm_pools.runtime_used);
    pinm_caches_forget();
    lifecycle_each_pool(lifecycle_inherit);
    pinm_budget_reset();
    pinm_pending_abandon();
    pinm_pins_inherit();
    lifecycle_after_fork();
}

static void lifecycle_free_pool(struct pinmem_pool *pool) {
    struct pinm_arena *arena;
    for (size_t i = 0; (arena = pinm_pool_arena(pool, i)); i++) {
        PINM_STORE(pool->arenas[i], NULL);
        pinm_arena_free(arena);
    }
    if (!pool->index) return;
    pinm_list_remove(&pool->link);
    free(pool);
}

/* After the module's static destructors, and after the report. */
__attribute__((destructor(102))) static void lifecycle_last_destructor(void) {
    if (!pinm_unloading() || !PINM_LOAD(pinm_pools.started)) return;
    if (pinmem_shutdown() != PINMEM_OK) {
        pinm_reclaim_blocks(NULL);
        (void)pinm_reclaim(NULL, (struct pinm_reclaim){.bytes = SIZE_MAX, .reserves = true}, NULL);
        return;
    }
    pinm_pools_lock();
    bool unreferenced = pinm_pools.open.next == pinm_pools.open.prev && !lifecycle_arenas && !pinm_budget_charged();
    if (unreferenced) {
        pinm_caches_forget();
        lifecycle_each_pool(lifecycle_free_pool);
        pinm_map_free();
    }
    pinm_pools_unlock();
}

static bool lifecycle_installed;

static void lifecycle_install(void) {
    lifecycle_installed = pinm_fork_watch(lifecycle_before_fork, lifecycle_after_fork, lifecycle_in_child);
}

/* Another constructor may use the pool before this one has run. */
__attribute__((constructor(101))) static void lifecycle_watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, lifecycle_install);
}

bool pinm_lifecycle_start(void) {
    lifecycle_watch_forks();
    return lifecycle_installed && pinm_unload_watch();
}
