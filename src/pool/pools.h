/* The pools, and what the process shares among them.
 *
 * Locks are taken in this order: the pins', pinm_pools.lock, the pending frees', the quarantine's, one arena's, its
 * inbox's. None is held across a call to the backend. */
#ifndef PINM_POOL_POOLS_H
#define PINM_POOL_POOLS_H

#include <pthread.h>

#include <pinmem/pool.h>

#include "src/pool/arena.h"

#define PINM_ARENAS 64

enum pinm_reserve {
    PINM_RESERVE_DUE,     /* never pinned yet: the pool serves nothing until it is */
    PINM_RESERVE_PINNING, /* by some thread, now */
    PINM_RESERVE_HELD,
    PINM_RESERVE_GONE, /* there is none, or a trim took it and the next growth tries to bring it back */
};

/* A destroyed pool is kept, with its arenas and caches empty, and becomes a later one. */
struct pinmem_pool {
    struct pinm_link link; /* under pinm_pools.lock; first, since Valgrind distrusts a pointer to the middle */
    uint32_t index;        /* of its cache in each thread's table */
    atomic_bool open;
    _Atomic(struct pinm_arena *) arenas[PINM_ARENAS + 1]; /* ends with NULL */

    /* Fixed while it is open. */
    char label[136]; /* for messages */
    size_t limit;    /* SIZE_MAX for none */
    size_t reserve;
    unsigned flags;
    uint64_t numa_nodes;

    /* Under pinm_pools.lock. */
    struct pinm_link chunks, caches;
    unsigned stops;   /* how many callers want its caches to stay empty */
    unsigned rescues; /* growths that a drain has avoided since the last one */
    unsigned in_flight;
    enum pinm_reserve reserve_state;
    size_t charged; /* pinned, or being pinned */
    struct pinm_history {
        size_t pinned, peak_pinned;
        uint64_t pin_calls, unpin_calls, pin_ns, unpin_ns;
        size_t live, peak_live; /* only while blocks are watched */
        size_t traced;
        uint64_t traced_ns;
    } history;

    /* Changed under the lock of the pending frees. */
    _Atomic size_t pending_blocks, pending_bytes;
};

struct pinm_pools {
    pthread_mutex_t lock;
    struct pinm_link open, closed;
    uint32_t count;
    struct pinmem_pool default_pool;

    /* Fixed by pinm_start. */
    atomic_bool started;
    size_t limit;
    bool limit_is_set; /* by PINMEM_LIMIT */
    bool huge_pages;   /* unless PINMEM_HUGE_PAGES is off */
    bool has_barrier;
    bool checked; /* a memory checker is present */
    bool watched; /* every block has a note, and none is cached */

    atomic_bool runtime_used; /* the backend has been called */
    bool runtime_lost;        /* that was in the parent of a fork, and the runtime does not survive one */
};
extern __attribute__((visibility("hidden"))) struct pinm_pools pinm_pools;

#define PINM_POOL_OF(pointer) PINM_ITEM_OF(pointer, struct pinmem_pool, link)

/* NULL after the last. Acquire: pairs with the release in pinm_pool_home. */
static inline struct pinm_arena *pinm_pool_arena(struct pinmem_pool *pool, size_t number) {
    return atomic_load_explicit(&pool->arenas[number], memory_order_acquire);
}

static inline void pinm_pools_lock(void) {
    pthread_mutex_lock(&pinm_pools.lock);
}

static inline void pinm_pools_unlock(void) {
    pthread_mutex_unlock(&pinm_pools.lock);
}

/* Gives a new or recycled pool its options, and lists it as open. Needs the lock. */
void pinm_pool_open(struct pinmem_pool *pool, const pinmem_pool_options *options);

/* The arena that the fewest threads call home, or NULL when out of memory. Needs the lock. */
struct pinm_arena *pinm_pool_home(struct pinmem_pool *pool);

#endif
