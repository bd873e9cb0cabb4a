#include "src/grp/staging.h"

#include <malloc.h>
#include <stdlib.h>

#include "src/grp/group.h"
#include "src/os/error.h"

enum { STAGING_LARGE = 1 << 20 };

pinmem_status pinm_staging_init(struct pinm_staging *staging, const pinmem_grp *grp) {
    staging->grp = grp;
    if (!grp->pins) return PINMEM_OK;
    return pinmem_pool_create(
        &(pinmem_pool_options){.name = "group staging", .limit_bytes = grp->options.staging_bytes}, &staging->pool);
}

void pinm_staging_destroy(struct pinm_staging *staging) {
    if (staging->pool) (void)pinmem_pool_destroy(staging->pool);
    free(atomic_load_explicit(&staging->spare, memory_order_relaxed));
}

/* Buffers that only wait for their streams will come back by themselves. */
static pinmem_status staging_take_pinned(struct pinm_staging *staging, size_t size, void **buffer) {
    const struct pinm_patience *patience = &staging->grp->patience;
    pinmem_status status = pinmem_pool_malloc(staging->pool, buffer, size);
    if (status != PINMEM_ERR_LIMIT) return status;
    uint64_t deadline = pinm_wait_deadline(pinm_clock_ns(), patience->timeout_ms);
    for (pinmem_stats stats; !pinmem_pool_stats(staging->pool, &stats) && stats.pending_bytes;) {
        status = pinmem_pool_malloc_wait(staging->pool, buffer, size, 1);
        if (status != PINMEM_ERR_TIMEOUT || pinm_clock_ns() >= deadline) return status;
        pinm_wait_yield(patience);
    }
    return pinmem_pool_malloc(staging->pool, buffer, size);
}

static pinmem_status staging_take_plain(struct pinm_staging *staging, size_t size, void **buffer) {
    /* Pairs with the exchange in pinm_staging_give. */
    *buffer = size >= STAGING_LARGE ? atomic_exchange(&staging->spare, NULL) : NULL;
    if (*buffer && malloc_usable_size(*buffer) >= size && malloc_usable_size(*buffer) / 2 <= size) return PINMEM_OK;
    free(*buffer);
    *buffer = malloc(size);
    return *buffer ? PINMEM_OK : PINM_FAIL_METADATA("a copy of another node's bytes");
}

pinmem_status pinm_staging_take(struct pinm_staging *staging, size_t size, void **buffer) {
    size_t limit = staging->grp->options.staging_bytes,
           live = atomic_load_explicit(&staging->live_bytes, memory_order_relaxed);
    do {
        if (size > limit - live) {
            return PINM_FAIL(
                PINMEM_ERR_LIMIT,
                "cannot copy %s from another node: staging_bytes is %s, and %s is obtained already; release "
                "some, obtain less at a time, or raise staging_bytes",
                PINM_SIZE(size), PINM_SIZE(limit), PINM_SIZE(live));
        }
    } while (!atomic_compare_exchange_weak_explicit(&staging->live_bytes, &live, live + size, memory_order_relaxed,
                                                    memory_order_relaxed));
    pinmem_status status =
        staging->pool ? staging_take_pinned(staging, size, buffer) : staging_take_plain(staging, size, buffer);
    if (status) atomic_fetch_sub_explicit(&staging->live_bytes, size, memory_order_relaxed);
    return status;
}

pinmem_status pinm_staging_give(struct pinm_staging *staging, void *buffer, size_t size) {
    pinmem_status status = PINMEM_OK;
    if (staging->pool) {
        status = pinmem_free_now(buffer);
    } else {
        free(size >= STAGING_LARGE ? atomic_exchange(&staging->spare, buffer) : buffer);
    }
    if (!status) atomic_fetch_sub_explicit(&staging->live_bytes, size, memory_order_relaxed);
    return status;
}
