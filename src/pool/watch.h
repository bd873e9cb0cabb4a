/* What happens to each block while a memory checker, PINMEM_REPORT or PINMEM_TRACE is watching. The caches are off
 * then, so every call takes its slow path and comes here, and the fast paths need no test of their own. */
#ifndef PINM_POOL_WATCH_H
#define PINM_POOL_WATCH_H

#include "src/pool/note.h"

/* The size with its red zone, if it is to have one. */
size_t pinm_watch_padded(const struct pinmem_pool *pool, size_t size);

/* Makes a new block live. False when out of memory, and the block goes back. */
bool pinm_watch_allocated(struct pinm_block block, size_t size, const void *call_site);

/* The user has given a block up, though a stream may still use it. */
void pinm_watch_freed(struct pinm_arena *arena, size_t size);

/* As pinm_release, for a block that may have a note. A checked block waits in quarantine before it is used again. */
void pinm_watch_release(struct pinm_freeing claim, uint32_t freed_at);

void pinm_watch_end_quarantine(void);

/* Adds the pool's figures to the trace. Needs pinm_pools.lock. */
void pinm_watch_trace(struct pinmem_pool *pool);

/* The quarantine's, for a fork. */
extern __attribute__((visibility("hidden"))) struct pinm_spin pinm_quarantine_lock;

#endif
