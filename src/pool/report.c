#include "src/pool/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/os/callsite.h"
#include "src/os/error.h"
#include "src/os/outfile.h"
#include "src/os/report_file.h"
#include "src/pool/budget.h"
#include "src/pool/manage.h"
#include "src/pool/note.h"
#include "src/pool/pins.h"
#include "src/pool/start.h"
#include "src/registry/report.h"

#define REPORT_SECTIONS 4

typedef void (*report_section)(FILE *out);
static _Atomic(report_section) report_sections[REPORT_SECTIONS];

struct report_block {
    void *base;
    size_t size;
    const void *call_site;
};

/* A copy of one pool's state, since naming a call site takes the loader's lock. */
struct report_pool {
    char label[sizeof pinm_pools.default_pool.label];
    pinmem_stats stats;
    struct pinm_history history;
    char *blocks; /* struct report_block, one after another */
    size_t blocks_bytes;
};

static void report_copy_block(struct pinm_block block, void *stream) {
    const struct pinm_note *note = pinm_note_find(block);
    struct report_block copy = {pinm_block_base(block), pinm_note_size(block), note ? note->call_site : NULL};
    (void)fwrite(&copy, sizeof copy, 1, stream);
}

static bool report_copy_pool(struct pinmem_pool *pool, struct report_pool *copy) {
    memcpy(copy->label, pool->label, sizeof copy->label);
    copy->stats = pinm_pool_measure(pool);
    copy->history = pool->history;
    FILE *stream = open_memstream(&copy->blocks, &copy->blocks_bytes);
    if (!stream) return false;
    struct pinm_arena *arena;
    for (size_t i = 0; (arena = pinm_pool_arena(pool, i)); i++) {
        pinm_arena_lock(arena);
        pinm_arena_each_live(arena, report_copy_block, stream);
        pinm_arena_unlock(arena);
    }
    bool whole = !ferror(stream);
    return fclose(stream) == 0 && whole;
}

static void report_print_pool(FILE *out, const struct report_pool *pool, const char *kind) {
    const pinmem_stats *stats = &pool->stats;
    size_t used = PINM_MIN(stats->pinned_bytes, stats->live_bytes + stats->pending_bytes);
    (void)fprintf(out, "%s: %s pinned, peak %s, limit %s\n", pool->label, PINM_SIZE(stats->pinned_bytes),
                  PINM_SIZE(stats->peak_pinned_bytes), PINM_SIZE(stats->limit_bytes));
    (void)fprintf(out, "  now: %s live in %zu blocks, %s pending, %s waste\n", PINM_SIZE(stats->live_bytes),
                  stats->live_blocks, PINM_SIZE(stats->pending_bytes), PINM_SIZE(stats->pinned_bytes - used));
    if (pool->history.peak_live) {
        (void)fprintf(out, "  peak live %s, so the peak pinned is %.2f times that\n",
                      PINM_SIZE(pool->history.peak_live),
                      (double)stats->peak_pinned_bytes / (double)pool->history.peak_live);
    }
    (void)fprintf(out, "  pinning: %llu calls in %.3f ms; unpinning: %llu calls in %.3f ms\n",
                  (unsigned long long)stats->pin_calls, (double)pool->history.pin_ns / 1e6,
                  (unsigned long long)stats->unpin_calls, (double)pool->history.unpin_ns / 1e6);
    for (size_t at = 0; at < pool->blocks_bytes; at += sizeof(struct report_block)) {
        struct report_block block;
        memcpy(&block, pool->blocks + at, sizeof block);
        (void)fprintf(out, "  %s block %p, %zu bytes%s%s\n", kind, block.base, block.size,
                      block.call_site ? ", from " : "", block.call_site ? PINM_CALLSITE(block.call_site) : "");
    }
}

static bool report_pools(FILE *out, const char *kind) {
    pinm_pools_lock();
    size_t charged = pinm_budget_charged(), peak = pinm_budget_peak(), count = 0;
    struct report_pool *pools = calloc(pinm_pools.count, sizeof *pools);
    bool whole = pools;
    PINM_LIST_EACH(link, &pinm_pools.open) whole = whole && report_copy_pool(PINM_POOL_OF(link), &pools[count++]);
    pinm_pools_unlock();

    (void)fprintf(out, "pinmem %s, %s backend, process %d: %s pinned, peak %s, limit %s\n", PINMEM_VERSION,
                  PINMEM_BACKEND_NAME, (int)getpid(), PINM_SIZE(charged), PINM_SIZE(peak), PINM_SIZE(pinm_pools.limit));
    for (size_t i = 0; i < count; i++) {
        if (whole) report_print_pool(out, &pools[i], kind);
        free(pools[i].blocks);
    }
    free(pools);
    return whole;
}

static pinmem_status report_write(FILE *out, const char *kind) {
    pinmem_status status = pinm_start();
    if (status) return status;
    if (!report_pools(out, kind)) return PINM_FAIL_METADATA("the report");
    pinm_pins_report(out);
    for (size_t i = 0; i < REPORT_SECTIONS; i++) {
        report_section section = PINM_LOAD(report_sections[i]);
        if (section) section(out);
    }
    pinm_registry_report(out);
    if (fflush(out) == 0 && !ferror(out)) return PINMEM_OK;
    return PINM_FAIL(PINMEM_ERR_BACKEND, "cannot write the report: %s; check the file and its disk", strerror(errno));
}

pinmem_status pinmem_report(FILE *out) {
    if (!out) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "out is NULL; pass a stream such as stderr");
    return report_write(out, "live");
}

void pinm_report_add_section(void (*section)(FILE *out)) {
    for (size_t i = 0; i < REPORT_SECTIONS; i++) {
        report_section found = NULL;
        if (atomic_compare_exchange_strong_explicit(&report_sections[i], &found, section, memory_order_relaxed,
                                                    memory_order_relaxed) ||
            found == section) {
            return;
        }
    }
}

/* False if it fails, or has nothing to say: the pool is unused and the registry empty. */
static bool report_leaks(FILE *memory) {
    if (!PINM_LOAD(pinm_pools.started)) pinm_registry_report(memory);
    bool used = PINM_LOAD(pinm_pools.started) || ftell(memory) > 0;
    return used && fseek(memory, 0, SEEK_SET) == 0 && report_write(memory, "leaked") == PINMEM_OK;
}

/* After the module's static destructors, so that what they free is not called a leak. A process that only loaded the
 * library, as the children of one that preloads it do, leaves the file alone. */
__attribute__((destructor(103))) static void report_at_exit(void) {
    char *text = NULL;
    size_t size = 0;
    FILE *memory = pinm_outfile_name(PINM_REPORT_VARIABLE) ? open_memstream(&text, &size) : NULL;
    bool whole = memory && report_leaks(memory);
    if (memory && fclose(memory) != 0) whole = false;
    pinm_report_file_finish(text, whole ? size : 0);
    free(text);
}
