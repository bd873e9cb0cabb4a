#include "src/pool/pools.h"

#include <stdio.h>
#include <unistd.h>

#include "src/os/text.h"

struct pinm_pools pinm_pools = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .open = PINM_LIST_INIT(pinm_pools.open),
    .closed = PINM_LIST_INIT(pinm_pools.closed),
    .count = 1,
    .default_pool.caches = PINM_LIST_INIT(pinm_pools.default_pool.caches),
};

const char PINMEM_BACKEND_SYMBOL[] = PINMEM_BACKEND_NAME;

const char *pinmem_backend_name(void) {
    return PINMEM_BACKEND_SYMBOL;
}

void pinm_pool_open(struct pinmem_pool *pool, const pinmem_pool_options *options) {
    if (options->name) {
        (void)snprintf(pool->label, sizeof pool->label, "pool %s", PINM_QUOTE(options->name));
    } else {
        (void)snprintf(pool->label, sizeof pool->label, pool->index ? "pool %u" : "the default pool", pool->index);
    }
    pool->limit = options->limit_bytes ? options->limit_bytes : SIZE_MAX;
    pool->reserve = options->reserve_bytes;
    pool->flags = options->flags | (pinm_pools.huge_pages ? 0 : PINMEM_NO_HUGE_PAGES);
    pool->numa_nodes = options->numa_nodes;
    pool->reserve_state = pool->reserve ? PINM_RESERVE_DUE : PINM_RESERVE_GONE;
    pool->history = (struct pinm_history){0};
    pinm_list_init(&pool->chunks);
    pinm_list_append(&pinm_pools.open, &pool->link);
    PINM_STORE(pool->open, true);
}

struct pinm_arena *pinm_pool_home(struct pinmem_pool *pool) {
    /* A reserve is one chunk, which only one arena can have. */
    struct pinm_arena *least = pinm_pool_arena(pool, 0);
    if (least && pool->reserve) return least;
    size_t count = 0;
    for (struct pinm_arena *arena; (arena = pinm_pool_arena(pool, count)); count++) {
        if (!least || arena->threads < least->threads) least = arena;
    }
    static long processors;
    if (!processors) processors = sysconf(_SC_NPROCESSORS_ONLN);
    if (least && (!least->threads || count == PINM_ARENAS || (long)count >= processors)) return least;

    struct pinm_arena *added = pinm_arena_create(pool, pool->index);
    if (!added) return least;
    atomic_store_explicit(&pool->arenas[count], added, memory_order_release);
    return added;
}
