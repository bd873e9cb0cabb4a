#include "src/pool/start.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/os/barrier.h"
#include "src/os/callsite.h"
#include "src/os/checker.h"
#include "src/os/error.h"
#include "src/os/memory.h"
#include "src/os/report_file.h"
#include "src/os/size_parse.h"
#include "src/os/text.h"
#include "src/os/trace.h"
#include "src/pool/lifecycle.h"

/* Leaves *bytes alone when the variable is unset or blank. */
static pinmem_status start_read_size(const char *variable, uint64_t whole, uint64_t *bytes) {
    const char *text = getenv(variable);
    const char *fault = text && text[strspn(text, " \t\r\n")] ? pinm_size_parse(text, whole, bytes) : NULL;
    if (!fault) return PINMEM_OK;
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot read %s=%s: %s; write a size such as 512M, 1.5GiB or 25%%", variable,
                     PINM_QUOTE(text), fault);
}

static pinmem_status start_read_switch(const char *variable, bool *on) {
    static const char *const words[] = {"off", "on", "0", "1", "no", "yes", "false", "true"};
    const char *text = getenv(variable);
    if (!text || !*text) return PINMEM_OK;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(text, words[i]) != 0) continue;
        *on = i % 2;
        return PINMEM_OK;
    }
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot read %s=%s; write on or off", variable, PINM_QUOTE(text));
}

static pinmem_status start_locked(void) {
    struct pinm_memory memory = pinm_memory_read("");
    uint64_t whole = PINM_MIN(memory.physical, memory.cgroup_limit), limit = 0, reserve = 0;
    bool checkers = true;
    pinm_pools.huge_pages = true;
    pinmem_status status = start_read_size("PINMEM_LIMIT", whole, &limit);
    if (!status) status = start_read_size("PINMEM_RESERVE", whole, &reserve);
    if (!status) status = start_read_switch("PINMEM_CHECKERS", &checkers);
    if (!status) status = start_read_switch("PINMEM_HUGE_PAGES", &pinm_pools.huge_pages);
    if (status) return status;

    pinm_pools.limit_is_set = limit;
    pinm_pools.limit = limit ? limit : whole / 10 * 9;
    if (reserve > pinm_pools.limit) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "PINMEM_RESERVE is %s, above the limit of %s; lower it, or raise PINMEM_LIMIT",
                         PINM_SIZE(reserve), PINM_SIZE(pinm_pools.limit));
    }
    status = pinm_trace_start();
    if (!status) status = pinm_report_file_open(); /* so that a bad name fails now, and not at exit */
    if (status) return status;

    pinm_pools.has_barrier = pinm_barrier_start();
    pinm_pools.checked = checkers && pinm_checker_start();
    pinm_pools.watched = pinm_pools.checked || pinm_callsite_wanted() || pinm_trace_on();
    pinm_classes_init();
    pinm_pool_open(&pinm_pools.default_pool, &(pinmem_pool_options){.reserve_bytes = reserve});
    /* Release: pairs with the acquire in pinm_start. */
    atomic_store_explicit(&pinm_pools.started, true, memory_order_release);
    return PINMEM_OK;
}

pinmem_status pinm_start(void) {
    if (PINM_LIKELY(atomic_load_explicit(&pinm_pools.started, memory_order_acquire))) return PINMEM_OK;
    if (!pinm_lifecycle_start()) return PINM_FAIL_METADATA("the fork and exit handlers");
    pinm_pools_lock();
    pinmem_status status = PINM_LOAD(pinm_pools.started) ? PINMEM_OK : start_locked();
    pinm_pools_unlock();
    return status;
}

pinmem_status pinm_start_pool(struct pinmem_pool **pool) {
    pinmem_status status = pinm_start();
    if (status) return status;
    if (!*pool) *pool = &pinm_pools.default_pool;
    if (PINM_LOAD((*pool)->open)) return PINMEM_OK;
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the pool at %p has been destroyed; create another", (void *)*pool);
}
