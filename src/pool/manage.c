#include "src/pool/manage.h"

#include <stdlib.h>

#include "src/os/error.h"
#include "src/os/memory.h"
#include "src/os/sized.h"
#include "src/pool/budget.h"
#include "src/pool/pending.h"
#include "src/pool/pins.h"
#include "src/pool/reclaim.h"
#include "src/pool/start.h"
#include "src/pool/supply.h"

#define MANAGE_FLAGS (PINMEM_WRITE_COMBINED | PINMEM_NONCOHERENT | PINMEM_MAP_AND_REGISTER | PINMEM_NO_HUGE_PAGES)

static size_t manage_less(size_t total, size_t part) {
    return total > part ? total - part : 0; /* a part that is counted while it moves can exceed the total */
}

pinmem_stats pinm_pool_measure(struct pinmem_pool *pool) {
    size_t blocks = 0, bytes = 0, cached_blocks, cached_bytes;
    pinm_spin_lock(&pinm_pending_lock);
    struct pinm_arena *arena;
    for (size_t i = 0; (arena = pinm_pool_arena(pool, i)); i++) {
        pinm_arena_lock(arena);
        blocks += arena->blocks_out;
        bytes += arena->bytes_out;
        pinm_arena_unlock(arena);
    }
    pinm_caches_count(pool, &cached_blocks, &cached_bytes);
    pinmem_stats stats = {
        .live_blocks = manage_less(blocks, cached_blocks + PINM_LOAD(pool->pending_blocks)),
        .live_bytes = manage_less(bytes, cached_bytes + PINM_LOAD(pool->pending_bytes)),
        .pending_bytes = PINM_LOAD(pool->pending_bytes),
        .pinned_bytes = pool->history.pinned,
        .peak_pinned_bytes = pool->history.peak_pinned,
        .limit_bytes = PINM_MIN(pool->limit, pinm_pools.limit),
        .pin_calls = pool->history.pin_calls,
        .unpin_calls = pool->history.unpin_calls,
    };
    pinm_spin_unlock(&pinm_pending_lock);
    return stats;
}

pinmem_status pinmem_pool_stats_sized(pinmem_pool *pool, pinmem_stats *stats, size_t size) {
    if (!stats) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "stats is NULL; pass the address of a pinmem_stats");
    pinmem_status status = pinm_start_pool(&pool);
    if (status) return status;
    if (PINM_LOAD(pool->pending_blocks)) (void)pinm_pending_poll(true);
    pinm_pools_lock();
    pinmem_stats measured = pinm_pool_measure(pool);
    pinm_pools_unlock();
    pinm_sized_copy(stats, size, &measured, sizeof measured);
    return PINMEM_OK;
}

static pinmem_status manage_check_options(const pinmem_pool_options *options) {
    if (options->flags & ~(unsigned)MANAGE_FLAGS) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the pool's flags are %#x; use only the PINMEM_ flags of this version",
                         options->flags);
    }
    if (options->limit_bytes && options->reserve_bytes > options->limit_bytes) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "the reserve, %s, is above the pool's limit, %s; lower one or raise the other",
                         PINM_SIZE(options->reserve_bytes), PINM_SIZE(options->limit_bytes));
    }
    if (options->reserve_bytes > PINM_MIN(pinm_pools.limit, PINM_SIZE_MAX)) {
        return PINM_FAIL(PINMEM_ERR_LIMIT,
                         "the reserve, %s, is above the process's limit, %s; lower it, or raise PINMEM_LIMIT",
                         PINM_SIZE(options->reserve_bytes), PINM_SIZE(pinm_pools.limit));
    }
    if (PINMEM_BACKEND_IS_GPU && options->flags & PINMEM_WRITE_COMBINED &&
        (options->flags & PINMEM_MAP_AND_REGISTER || options->numa_nodes)) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "registered memory cannot be write-combined; leave out "
                         "PINMEM_WRITE_COMBINED, or PINMEM_MAP_AND_REGISTER and numa_nodes");
    }
    if (!options->numa_nodes) return PINMEM_OK;
    uint64_t allowed = pinm_memory_numa_nodes();
    if (!allowed) {
        return PINM_FAIL(PINMEM_ERR_UNSUPPORTED,
                         "this kernel or container does not allow NUMA binding; leave numa_nodes 0");
    }
    if (options->numa_nodes & allowed) return PINMEM_OK;
    return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                     "numa_nodes is %#llx, but this process may use only NUMA nodes %#llx; set a bit for each node",
                     (unsigned long long)options->numa_nodes, (unsigned long long)allowed);
}

/* The oldest destroyed pool, so that a stale handle is recognised for as long as can be, or else a new one. */
static struct pinmem_pool *manage_find_unused(void) {
    if (!pinm_list_empty(&pinm_pools.closed)) {
        struct pinmem_pool *pool = PINM_POOL_OF(pinm_pools.closed.next);
        pinm_list_remove(&pool->link);
        pinm_caches_resume(pool);
        return pool;
    }
    struct pinmem_pool *pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pool->index = pinm_pools.count++;
    pinm_list_init(&pool->caches);
    return pool;
}

/* Its caches stay stopped, which sends a stale handle down the slow path. Needs pinm_pools.lock. */
static void manage_close(struct pinmem_pool *pool) {
    pinm_caches_stop(pool);
    PINM_STORE(pool->open, false);
    pinm_list_remove(&pool->link);
    pinm_list_append(&pinm_pools.closed, &pool->link);
}

pinmem_status pinmem_pool_create_sized(const pinmem_pool_options *given, size_t size, pinmem_pool **created) {
    if (!created) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "pool is NULL; pass the address of a pinmem_pool pointer");
    *created = NULL;
    pinmem_pool_options options;
    pinm_sized_copy(&options, sizeof options, given, size);
    pinmem_status status = pinm_start();
    if (!status) status = manage_check_options(&options);
    if (status) return status;

    pinm_pools_lock();
    struct pinmem_pool *pool = manage_find_unused();
    if (pool) {
        pinm_pool_open(pool, &options);
        pinm_caches_rehome(pool);
    }
    pinm_pools_unlock();
    if (!pool) return PINM_FAIL_METADATA("a pool");

    if (pool->reserve) {
        struct pinm_cache *cache = pinm_cache_get(pool);
        struct pinm_obstacle obstacle = cache ? pinm_supply_reserve(cache) : PINM_OBSTACLE(PINM_NO_BOOKKEEPING);
        status = pinm_obstacle_explain(obstacle, "pin", pool->reserve, pool);
    }
    if (!status) {
        *created = pool;
        return status;
    }
    pinm_pools_lock();
    manage_close(pool);
    pinm_pools_unlock();
    return status;
}

static pinmem_status manage_trim(struct pinmem_pool *pool, size_t keep_bytes) {
    pinm_reclaim_blocks(pool);
    struct pinm_reclaim how = {.bytes = SIZE_MAX, .keep_bytes = keep_bytes, .reserves = true};
    return pinm_backend_explain(pinm_reclaim(pool, how, NULL), "unpin a chunk");
}

pinmem_status pinmem_pool_trim(pinmem_pool *pool, size_t keep_bytes) {
    pinmem_status status = pinm_start_pool(&pool);
    if (!status) status = manage_trim(pool, keep_bytes);
    if (!status && !keep_bytes) pinm_pending_trim();
    return status;
}

/* BUSY for a live block in the pool, or in any for NULL. */
static pinmem_status manage_refuse_live(struct pinmem_pool *only, const char *action, bool *chunks_left) {
    pinmem_status status = PINMEM_OK;
    *chunks_left = false;
    pinm_pools_lock();
    while (only && only->in_flight) pinm_budget_wait(); /* another thread's sweep */
    if (!only) pinm_budget_settle(pinm_budget_now(), PINM_OBSTACLE(PINM_CLEAR));
    for (struct pinm_link *link = only ? &only->link : pinm_pools.open.next; link != &pinm_pools.open && !status;
         link = link->next) {
        struct pinmem_pool *pool = PINM_POOL_OF(link);
        pinm_caches_stop(pool);
        pinmem_stats stats = pinm_pool_measure(pool);
        pinm_caches_resume(pool);
        *chunks_left |= pool->charged != 0;
        if (stats.live_blocks) {
            status = PINM_FAIL(PINMEM_ERR_BUSY,
                               "cannot %s: %s has %zu live block%s, of %s; free %s first, or see pinmem_report", action,
                               pool->label, stats.live_blocks, stats.live_blocks == 1 ? "" : "s",
                               PINM_SIZE(stats.live_bytes), stats.live_blocks == 1 ? "it" : "them");
        }
        if (only) break;
    }
    pinm_pools_unlock();
    return status;
}

/* Unpins all that the pool has, or all pools for NULL. It takes more than one round only if another thread interferes.
 */
static pinmem_status manage_empty(struct pinmem_pool *pool, const char *action) {
    for (int round = 0; round < 100; round++) {
        bool chunks_left;
        pinmem_status status = manage_refuse_live(pool, action, &chunks_left);
        if (status || !chunks_left) return status;
        status = pinm_backend_explain(pinm_pending_wait(pool), action);
        if (!status) status = manage_trim(pool, 0);
        if (status) return status;
    }
    return PINM_FAIL(PINMEM_ERR_BUSY, "cannot %s: another thread keeps allocating; stop it first", action);
}

pinmem_status pinmem_pool_destroy(pinmem_pool *pool) {
    if (!pool)
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "the default pool cannot be destroyed; use pinmem_pool_trim or pinmem_shutdown");
    pinmem_status status = pinm_start_pool(&pool);
    if (!status) status = manage_empty(pool, "destroy the pool");
    if (status) return status;
    pinm_pools_lock();
    manage_close(pool);
    pinm_pools_unlock();
    return PINMEM_OK;
}

pinmem_status pinmem_shutdown(void) {
    size_t pins = pinm_pins_count();
    if (pins)
        return PINM_FAIL(PINMEM_ERR_BUSY, "cannot shut down: %zu ranges are pinned; unpin them, and close any group",
                         pins);
    pinmem_status status = manage_empty(NULL, "shut down");
    if (!status) pinm_pending_trim();
    return status;
}
