#include "src/pool/cache.h"

#include <stdlib.h>
#include <string.h>

#include "src/os/barrier.h"
#include "src/os/unload.h"

#define CACHE_OF(pointer) PINM_ITEM_OF(pointer, struct pinm_cache, link)
#define CACHE_REPEATS (sizeof((struct pinm_cache *)NULL)->repeats / sizeof(struct pinm_repeat))

struct cache_table {
    struct pinm_link link;
    size_t capacity;
    struct pinm_cache *caches[];
};

PINM_THREAD_LOCAL struct pinm_thread pinm_thread;
static PINM_THREAD_LOCAL struct pinm_thread_exit cache_exit_hook;
static struct pinm_link cache_tables = PINM_LIST_INIT(cache_tables);

/* A cache that could not be emptied from outside would break the limits, so without the barrier none is used. */
static bool cache_wanted(struct pinmem_pool *pool) {
    return pinm_pools.has_barrier && !pinm_pools.watched && !pool->stops;
}

/* Keeps an arena's lock for as long as the blocks are that arena's. */
static void cache_put(struct pinm_arena **locked, struct pinm_block block, uint32_t freed_at) {
    if (*locked != block.extent->arena) {
        if (*locked) pinm_arena_unlock(*locked);
        *locked = block.extent->arena;
        pinm_arena_lock(*locked);
    }
    pinm_arena_put(*locked, block, freed_at);
}

static bool cache_put_done(struct pinm_arena *locked) {
    if (locked) pinm_arena_unlock(locked);
    return locked;
}

static void cache_put_oldest(struct pinm_arena **locked, struct pinm_cache *cache, size_t size_class, size_t count) {
    pinm_block_state **slots = cache->slots[size_class];
    size_t kept = PINM_LOAD(cache->counts[size_class]) - count;
    PINM_STORE(cache->counts[size_class], (unsigned char)kept);
    for (size_t i = 0; i < count; i++) cache_put(locked, pinm_block_of_slot_state(slots[i]), 0);
    memmove(slots, slots + count, kept * sizeof *slots);
}

static void cache_put_repeat(struct pinm_arena **locked, struct pinm_repeat *repeat) {
    PINM_STORE(repeat->count, 0);
    for (struct pinm_extent *extent; (extent = repeat->first);) {
        repeat->first = extent->next_cached;
        cache_put(locked, (struct pinm_block){extent, 0}, extent->freed_at);
    }
}

void pinm_cache_learn(struct pinm_cache *cache, size_t size) {
    struct pinm_repeat *second = pinm_cache_repeat(cache, size);
    struct pinm_repeat *repeat = second - (cache->misses * 0x9e3779b9U >> 31); /* either, at random */
    struct pinm_arena *locked = NULL;
    cache_put_repeat(&locked, repeat);
    cache_put_done(locked);
    PINM_STORE(repeat->size, size);
}

void pinm_cache_spill(struct pinm_cache *cache, size_t size_class) {
    struct pinm_arena *locked = NULL;
    cache_put_oldest(&locked, cache, size_class, PINM_CACHE_DEPTH / 2);
    cache_put_done(locked);
}

void pinm_cache_fill(struct pinm_cache *cache, struct pinm_extent *slab) {
    size_t size_class = PINM_LOAD(slab->size_class), count = PINM_LOAD(cache->counts[size_class]);
    struct pinm_link *partial = &slab->arena->partial[size_class];
    cache->fill += cache->fill < PINM_CACHE_DEPTH / 2;
    while (count < cache->fill && !pinm_list_empty(partial)) {
        count += pinm_arena_take_slots(slab->arena, PINM_ITEM_OF(partial->next, struct pinm_extent, partial),
                                       &cache->slots[size_class][count], cache->fill - count);
    }
    PINM_STORE(cache->counts[size_class], (unsigned char)count);
}

bool pinm_cache_flush(struct pinm_cache *cache) {
    struct pinm_arena *locked = NULL;
    for (size_t size_class = 1; size_class < PINM_CLASSES; size_class++) {
        size_t count = PINM_LOAD(cache->counts[size_class]);
        if (count) cache_put_oldest(&locked, cache, size_class, count);
    }
    for (size_t i = 0; i < CACHE_REPEATS; i++) {
        if (cache->repeats[i].first) cache_put_repeat(&locked, &cache->repeats[i]);
    }
    return cache_put_done(locked);
}

static void cache_leave_home(struct pinm_cache *cache) {
    pinm_arena_lock(cache->home);
    if (PINM_LOAD(cache->home->lock.favoured) == &cache->seat) pinm_lock_unbias(&cache->home->lock);
    pinm_arena_unlock(cache->home);
    cache->home->threads--;
}

void pinm_caches_rehome(struct pinmem_pool *pool) {
    PINM_LIST_EACH(link, &pool->caches) cache_leave_home(CACHE_OF(link));
    /* The pool has an arena already, so this cannot fail. */
    PINM_LIST_EACH(link, &pool->caches)(CACHE_OF(link)->home = pinm_pool_home(pool))->threads++;
}

static void cache_table_free(struct cache_table *table, bool flush) {
    for (size_t i = 0; i < table->capacity; i++) {
        struct pinm_cache *cache = table->caches[i];
        if (!cache) continue;
        if (flush) {
            pinm_cache_flush(cache);
            cache_leave_home(cache);
        }
        pinm_list_remove(&cache->link);
        free(cache);
    }
    pinm_list_remove(&table->link);
    free(table);
}

static struct cache_table *cache_own_table(void) {
    return pinm_thread.caches ? PINM_ITEM_OF(pinm_thread.caches, struct cache_table, caches) : NULL;
}

static void cache_thread_ends(struct pinm_thread_exit *hook) {
    hook->run = NULL;
    if (!pinm_thread.caches) return;
    pinm_pools_lock();
    cache_table_free(cache_own_table(), true);
    pinm_pools_unlock();
    pinm_thread = (struct pinm_thread){0};
}

static bool cache_table_grow(size_t capacity) {
    if (!cache_exit_hook.run && !pinm_thread_exit_add(&cache_exit_hook)) return false;
    cache_exit_hook.run = cache_thread_ends;
    struct cache_table *old = cache_own_table();
    struct cache_table *table = calloc(1, sizeof *table + capacity * sizeof(struct pinm_cache *));
    if (!table) return false;
    if (old) {
        memcpy(table->caches, old->caches, old->capacity * sizeof(struct pinm_cache *));
        pinm_list_remove(&old->link);
        free(old);
    } else {
        (void)pinm_unload_watch();
    }
    table->capacity = capacity;
    pinm_list_append(&cache_tables, &table->link);
    pinm_thread = (struct pinm_thread){.caches = table->caches, .capacity = capacity};
    return true;
}

static struct pinm_cache *cache_create(struct pinmem_pool *pool) {
    if (pool->index >= pinm_thread.capacity && !cache_table_grow(2 * (size_t)pool->index + 4)) return NULL;
    struct pinm_arena *home = pinm_pool_home(pool);
    struct pinm_cache *cache = home ? aligned_alloc(_Alignof(struct pinm_cache), sizeof *cache) : NULL;
    if (!cache) return NULL;
    memset(cache, 0, offsetof(struct pinm_cache, slots));
    PINM_STORE(cache->stopped, !cache_wanted(pool));
    cache->seat.thread = &pinm_seat_thread;
    cache->home = home;
    home->threads++;
    pinm_list_append(&pool->caches, &cache->link);
    return pinm_thread.caches[pool->index] = cache;
}

struct pinm_cache *pinm_cache_get(struct pinmem_pool *pool) {
    struct pinm_cache *cache = pinm_cache_find(pool->index);
    if (cache) return cache;
    pinm_pools_lock();
    cache = cache_create(pool);
    pinm_pools_unlock();
    return cache;
}

void pinm_caches_stop(struct pinmem_pool *pool) {
    bool in_use = cache_wanted(pool), others = false;
    pool->stops++;
    if (!in_use) return;
    struct pinm_cache *own = pinm_cache_find(pool->index);
    PINM_LIST_EACH(link, &pool->caches) {
        PINM_STORE(CACHE_OF(link)->stopped, true);
        others |= CACHE_OF(link) != own;
    }
    if (others) pinm_barrier_all();
    PINM_LIST_EACH(link, &pool->caches) {
        struct pinm_cache *cache = CACHE_OF(link);
        for (unsigned round = 0; atomic_load_explicit(&cache->seat.busy, memory_order_acquire);) pinm_spin_wait(&round);
        pinm_cache_flush(cache);
    }
}

void pinm_caches_resume(struct pinmem_pool *pool) {
    pool->stops--;
    if (!cache_wanted(pool)) return;
    PINM_LIST_EACH(link, &pool->caches) atomic_store_explicit(&CACHE_OF(link)->stopped, false, memory_order_release);
}

bool pinm_caches_drain(struct pinmem_pool *pool) {
    size_t blocks, bytes;
    pinm_caches_count(pool, &blocks, &bytes);
    if (!blocks) return false;
    pinm_caches_stop(pool);
    pinm_caches_resume(pool);
    return true;
}

void pinm_caches_count(struct pinmem_pool *pool, size_t *blocks, size_t *bytes) {
    *blocks = *bytes = 0;
    PINM_LIST_EACH(link, &pool->caches) {
        struct pinm_cache *cache = CACHE_OF(link);
        for (size_t size_class = 1; size_class < PINM_CLASSES; size_class++) {
            size_t count = PINM_LOAD(cache->counts[size_class]);
            *blocks += count;
            *bytes += count * pinm_classes.size[size_class];
        }
        for (size_t i = 0; i < CACHE_REPEATS; i++) {
            size_t count = PINM_LOAD(cache->repeats[i].count);
            if (!count) continue;
            *blocks += count;
            *bytes += count * pinm_shape_large(PINM_LOAD(cache->repeats[i].size)).size;
        }
    }
}

void pinm_caches_forget(void) {
    PINM_LIST_EACH(link, &cache_tables) cache_table_free(PINM_ITEM_OF(link, struct cache_table, link), false);
    pinm_thread = (struct pinm_thread){0};
}
