/* Pools: their limits, reserves, placement and statistics. Wherever a call takes a pool, NULL is the default pool. */
#ifndef PINMEM_POOL_H
#define PINMEM_POOL_H

#include <stdint.h>

#include "alloc.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pinmem_pool pinmem_pool;

/* Zero means the default in every field. */
typedef struct {
    const char *name;     /* for messages and reports; copied */
    size_t limit_bytes;   /* the most bytes pinned at once; the process's limit applies as well */
    size_t reserve_bytes; /* pinned at creation, in one piece, and kept until a trim asks for it */
    unsigned flags;       /* PINMEM_WRITE_COMBINED, PINMEM_NONCOHERENT, PINMEM_MAP_AND_REGISTER, PINMEM_NO_HUGE_PAGES */
    uint64_t numa_nodes;  /* a bit for each NUMA node that may hold the pages; strict */
} pinmem_pool_options;

typedef struct {
    size_t live_blocks;
    size_t live_bytes;    /* of the live blocks, as pinmem_query gives their sizes */
    size_t pending_bytes; /* freed, but still waiting for a stream */
    size_t pinned_bytes;
    size_t peak_pinned_bytes;
    size_t limit_bytes; /* the lesser of the pool's limit and the process's */
    uint64_t pin_calls;
    uint64_t unpin_calls;
} pinmem_stats;

typedef struct {
    void *base;
    size_t size;       /* usable bytes: at least what was asked for */
    pinmem_pool *pool; /* NULL for the default pool */
} pinmem_block_info;

/* The structs above may grow. These take their sizes from the inline functions below, which are the ones to call. */
PINMEM_API pinmem_status pinmem_pool_create_sized(const pinmem_pool_options *options, size_t size, pinmem_pool **pool);
PINMEM_API pinmem_status pinmem_pool_stats_sized(pinmem_pool *pool, pinmem_stats *stats, size_t size);
PINMEM_API pinmem_status pinmem_query_sized(const void *address, pinmem_block_info *info, size_t size);

/* NULL options are all defaults. */
static inline pinmem_status pinmem_pool_create(const pinmem_pool_options *options, pinmem_pool **pool) {
    return pinmem_pool_create_sized(options, sizeof *options, pool);
}

/* Waits for the pool's pending frees and unpins its memory. BUSY while a block is live. Nothing may race with it. */
PINMEM_API pinmem_status pinmem_pool_destroy(pinmem_pool *pool);

/* As pinmem_malloc and pinmem_malloc_aligned. Past a limit the answer is LIMIT, at once. */
PINMEM_API pinmem_status pinmem_pool_malloc(pinmem_pool *pool, void **ptr, size_t size);
PINMEM_API pinmem_status pinmem_pool_malloc_aligned(pinmem_pool *pool, void **ptr, size_t size, size_t alignment);

/* What the typed allocators call: count elements of `size` bytes. A product that overflows is ARGUMENT. */
PINMEM_API pinmem_status pinmem_pool_malloc_array(pinmem_pool *pool, void **ptr, size_t count, size_t size,
                                                  size_t alignment);

/* For a wrapper: as pinmem_pool_malloc_aligned, but a report names call_site, a return address, as the block's origin.
 */
PINMEM_API pinmem_status pinmem_pool_malloc_for(pinmem_pool *pool, void **ptr, size_t size, size_t alignment,
                                                const void *call_site);

/* At a limit, waits for other threads and for pending frees to make room, and gives TIMEOUT if they do not. A size that
 * the limit could never admit is LIMIT, at once. */
PINMEM_API pinmem_status pinmem_pool_malloc_wait(pinmem_pool *pool, void **ptr, size_t size, unsigned timeout_ms);

/* Takes back every thread's cached blocks and the finished frees, then unpins idle chunks until at most keep_bytes are
 * pinned or none is idle. Unpinning may wait for the devices. */
PINMEM_API pinmem_status pinmem_pool_trim(pinmem_pool *pool, size_t keep_bytes);

/* Exact while no other thread uses the pool. */
static inline pinmem_status pinmem_pool_stats(pinmem_pool *pool, pinmem_stats *stats) {
    return pinmem_pool_stats_sized(pool, stats, sizeof *stats);
}

/* Describes the live block around any address, or gives NOT_FOUND. The address is not read. */
static inline pinmem_status pinmem_query(const void *address, pinmem_block_info *info) {
    return pinmem_query_sized(address, info, sizeof *info);
}

/* Whether the address is in a pool's memory, live or not. A wrapper asks this before it hands a pointer that pinmem
 * would not free to the vendor's free, which might take it for the whole chunk. It searches every chunk. */
PINMEM_API int pinmem_owns(const void *address);

/* Waits for pending frees, then returns every pool's memory and every event to the runtime, as is needed before a
 * device reset. BUSY while a block or a pin is live. Pools stay valid, and pin again when they are next used. */
PINMEM_API pinmem_status pinmem_shutdown(void);

#ifdef __cplusplus
}
#endif
#endif
