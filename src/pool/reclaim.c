#include "src/pool/reclaim.h"

#include "src/pool/cache.h"
#include "src/pool/chunk.h"
#include "src/pool/pending.h"
#include "src/pool/watch.h"

#define RECLAIM_IDLE_SECONDS 3

_Atomic uint32_t pinm_swept_at;

static void reclaim_choose(struct pinmem_pool *pool, struct pinm_reclaim how, struct pinm_link *doomed,
                           size_t *chosen) {
    size_t pinned = pool->history.pinned;
    for (int reserves = 0; reserves <= how.reserves; reserves++) {
        PINM_LIST_EACH(link, &pool->chunks) {
            struct pinm_chunk *chunk = PINM_CHUNK_OF(link);
            if (*chosen >= how.bytes || pinned <= how.keep_bytes) return;
            if (chunk->is_reserve != reserves || !pinm_chunk_detach(chunk, how.idle_for)) continue;
            pinm_chunk_doom(chunk, doomed);
            pinned -= chunk->charge;
            *chosen += pinm_chunk_usable(chunk);
        }
    }
}

int pinm_reclaim(struct pinmem_pool *pool, struct pinm_reclaim how, size_t *chosen) {
    struct pinm_link doomed = PINM_LIST_INIT(doomed);
    size_t bytes = 0;
    pinm_pools_lock();
    if (pool) {
        reclaim_choose(pool, how, &doomed, &bytes);
    } else {
        PINM_LIST_EACH(link, &pinm_pools.open) reclaim_choose(PINM_POOL_OF(link), how, &doomed, &bytes);
    }
    pinm_pools_unlock();
    if (chosen) *chosen = bytes;
    return pinm_chunks_unpin(&doomed);
}

static void reclaim_caches(struct pinmem_pool *pool) {
    pinm_pools_lock();
    if (pool) {
        pinm_caches_drain(pool);
    } else {
        PINM_LIST_EACH(link, &pinm_pools.open) pinm_caches_drain(PINM_POOL_OF(link));
    }
    pinm_pools_unlock();
}

void pinm_reclaim_blocks(struct pinmem_pool *pool) {
    (void)pinm_pending_poll(true);
    pinm_watch_end_quarantine();
    reclaim_caches(pool);
}

bool pinm_reclaim_for_retry(struct pinm_retries *retries, struct pinm_obstacle obstacle) {
    if (retries->count == PINM_BUDGET_ROUNDS) return false;
    pinm_reclaim_blocks(NULL);
    (void)pinm_reclaim(NULL, (struct pinm_reclaim){.bytes = SIZE_MAX}, NULL);
    pinm_pools_lock();
    bool again =
        !retries->count++ || (retries->polling ? pinm_budget_moved : pinm_budget_settle)(retries->seen, obstacle);
    retries->seen = pinm_budget_now();
    pinm_pools_unlock();
    return again;
}

size_t pinm_reclaim_idle_bytes(struct pinmem_pool *pool, bool reserves) {
    size_t bytes = 0;
    PINM_LIST_EACH(link, &pool->chunks) {
        struct pinm_chunk *chunk = PINM_CHUNK_OF(link);
        if ((reserves || !chunk->is_reserve) && pinm_chunk_is_idle(chunk)) bytes += chunk->charge;
    }
    return bytes;
}

void pinm_sweep_now(uint32_t now) {
    if (atomic_exchange_explicit(&pinm_swept_at, now, memory_order_relaxed) == now) return;
    (void)pinm_pending_poll(false);
    reclaim_caches(NULL);
    /* The clock counts whole seconds. A chunk that fails to unpin is tried again next time. */
    (void)pinm_reclaim(NULL, (struct pinm_reclaim){.bytes = SIZE_MAX, .idle_for = RECLAIM_IDLE_SECONDS}, NULL);
}
