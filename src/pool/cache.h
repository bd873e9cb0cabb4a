/* Each thread's cache of freed blocks, one for each pool that it uses.
 *
 * Its owner uses it with no atomic read-modify-write and no fence. Another thread can still empty it, even while the
 * owner sleeps, by the handshake of bias.h: the owner marks its seat and then reads `stopped`.
 *
 * Small blocks are cached by class. A large block is cached only if the thread keeps asking for that exact size, so
 * repeating sizes get a cache's speed, and scattered ones the heap's tight fit. Among thousands of large blocks a merge
 * misses the processor's cache, and what a thread keeps is a small share, so there sizes need agree only to a grain. */
#ifndef PINM_POOL_CACHE_H
#define PINM_POOL_CACHE_H

#include "src/os/thread_exit.h"
#include "src/pool/pools.h"

enum { PINM_CACHE_DEPTH = 64, PINM_REPEAT_BITS = 7 };

/* The atomic fields of a cache are also read, with no lock, for statistics. */
struct pinm_repeat {
    _Atomic size_t size;
    _Atomic size_t count;
    struct pinm_extent *first;
};

struct pinm_cache {
    _Alignas(64) struct pinm_seat seat;
    atomic_bool stopped;
    bool allocates; /* false for a thread that only frees, which has no use for its home */
    _Atomic unsigned char counts[PINM_CLASSES];
    unsigned misses;     /* of sizes that have no repeat */
    unsigned fill;       /* how many blocks a refill takes: few at first, for a thread that will not last */
    unsigned borrowings; /* searches of other arenas */
    unsigned flushes;    /* to avoid growing the pool, since this thread last grew it */
    size_t rounding;     /* 0, or the grain less one: see pinm_cache_key */
    struct pinm_arena *home;
    struct pinm_link link; /* in its pool */
    struct pinm_repeat repeats[(1 << PINM_REPEAT_BITS) + 1];
    pinm_block_state *slots[PINM_CLASSES][PINM_CACHE_DEPTH];
};

struct pinm_thread {
    struct pinm_cache **caches; /* by the pool's index */
    size_t capacity;
    struct pinm_cache *latest; /* the one that the last free used, or NULL */
};
extern __attribute__((visibility("hidden"))) PINM_THREAD_LOCAL struct pinm_thread pinm_thread;

/* This thread's cache, or NULL. */
static inline struct pinm_cache *pinm_cache_find(uint32_t index) {
    return PINM_LIKELY(index < pinm_thread.capacity) ? pinm_thread.caches[index] : NULL;
}

/* Likewise, but creates it. NULL when out of memory. */
struct pinm_cache *pinm_cache_get(struct pinmem_pool *pool);

static inline void pinm_cache_leave(struct pinm_cache *cache) {
    pinm_seat_mark(&cache->seat, PINM_AWAY);
}

/* False for NULL and for a stopped cache. Acquire: pairs with the release in pinm_caches_resume. */
static inline bool pinm_cache_enter(struct pinm_cache *cache, enum pinm_busy busy) {
    if (PINM_UNLIKELY(!cache)) return false;
    pinm_seat_mark(&cache->seat, busy);
    if (PINM_LIKELY(!atomic_load_explicit(&cache->stopped, memory_order_acquire))) return true;
    pinm_cache_leave(cache);
    return false;
}

/* The calls from here to pinm_cache_flush go between entering and leaving, and those that are not
 * inline as PINM_LOCKING. */

/* The size under which a large block is cached. It wraps to 0 for sizes that are far above PINM_SIZE_MAX. */
static inline size_t pinm_cache_key(const struct pinm_cache *cache, size_t size) {
    return (size + cache->rounding) & ~cache->rounding;
}

/* A size may be in either of two neighbouring repeats. This is the one that has it, or else the second. */
static inline struct pinm_repeat *pinm_cache_repeat(struct pinm_cache *cache, size_t size) {
    struct pinm_repeat *first = &cache->repeats[size * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PINM_REPEAT_BITS)];
    return first + (PINM_LOAD(first->size) != size);
}

/* These two keep a freed block, if there is room for it. */
static inline bool pinm_cache_push_small(struct pinm_cache *cache, pinm_block_state *state, size_t size_class) {
    size_t count = PINM_LOAD(cache->counts[size_class]);
    if (PINM_UNLIKELY(count == PINM_CACHE_DEPTH)) return false;
    cache->slots[size_class][count] = state;
    PINM_STORE(cache->counts[size_class], (unsigned char)(count + 1));
    return true;
}

static inline bool pinm_cache_push_large(struct pinm_cache *cache, struct pinm_extent *extent, uint32_t freed_at) {
    struct pinm_repeat *repeat = pinm_cache_repeat(cache, extent->repeat_size);
    size_t count = PINM_LOAD(repeat->count);
    if (PINM_UNLIKELY(PINM_LOAD(repeat->size) != extent->repeat_size || count == PINM_CACHE_DEPTH)) return false;
    extent->freed_at = freed_at;
    extent->next_cached = repeat->first;
    repeat->first = extent;
    PINM_STORE(repeat->count, count + 1);
    return true;
}

/* The repeat holds a block. */
static inline struct pinm_extent *pinm_cache_pop_large(struct pinm_repeat *repeat) {
    struct pinm_extent *extent = repeat->first;
    repeat->first = extent->next_cached;
    PINM_STORE(repeat->count, PINM_LOAD(repeat->count) - 1);
    return extent;
}

/* Gives the size a repeat, in place of another's. */
void pinm_cache_learn(struct pinm_cache *cache, size_t size);

/* Returns the older half of a full class to the arenas. */
void pinm_cache_spill(struct pinm_cache *cache, size_t size_class);

/* Adds blocks of a slab's class, from slabs that its arena has already. Needs that arena locked. */
void pinm_cache_fill(struct pinm_cache *cache, struct pinm_extent *slab);

/* Returns every block to the arenas. False if there was none. */
bool pinm_cache_flush(struct pinm_cache *cache);

/* The calls from here on need pinm_pools.lock. */

/* Empties every thread's cache of the pool. They stay empty until as many resumes as stops. */
void pinm_caches_stop(struct pinmem_pool *pool);
void pinm_caches_resume(struct pinmem_pool *pool);

/* Gives each thread a home afresh, when a destroyed pool becomes a new one. */
void pinm_caches_rehome(struct pinmem_pool *pool);

/* Stops and resumes, if anything is cached. */
bool pinm_caches_drain(struct pinmem_pool *pool);

void pinm_caches_count(struct pinmem_pool *pool, size_t *blocks, size_t *bytes);

/* Frees every thread's caches with their contents unread. For a forked child, and for unloading the library. */
void pinm_caches_forget(void);

#endif
