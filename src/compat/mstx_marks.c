/* mstx's marks and ranges, which go to the trace under their domain's name. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/compat/mstx_domain.h"
#include "src/os/error.h"
#include "src/os/trace.h"

#define MARKS_OPEN_MAX 4096
#define MARKS_MESSAGE_MAX 4096 /* more than the trace keeps */

/* The end of a range repeats its category and name. While tracing is off nothing is kept. */
struct marks_range {
    mstxRangeId id;
    const char *name;
    char category[];
};

static struct marks_range *marks_open[MARKS_OPEN_MAX]; /* each at its id, modulo the size */
static size_t marks_open_count;
static mstxRangeId marks_last_id;

static pinmem_status marks_prepare(const char *message) {
    if (!message) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the message is NULL");
    return pinm_trace_start();
}

static void marks_mark(struct pinm_mstx_call *call, mstxDomainHandle_t handle, const char *message) {
    struct pinm_mstx_domain *domain = pinm_mstx_enter(call, handle);
    if (!domain) return;
    pinmem_status status = marks_prepare(message);
    if (status == PINMEM_OK && pinm_trace_on()) pinm_trace_instant(domain->name, message);
    pinm_mstx_leave(call, status);
}

static void marks_close(struct marks_range **place) {
    pinm_trace_range_end((*place)->category, (*place)->name, (*place)->id);
    free(*place);
    *place = NULL;
    marks_open_count--;
}

/* Ends the oldest range, which its caller has probably forgotten. */
static pinmem_status marks_make_room(void) {
    size_t oldest = 0;
    for (size_t i = 1; i < MARKS_OPEN_MAX; i++) oldest = marks_open[i]->id < marks_open[oldest]->id ? i : oldest;
    marks_close(&marks_open[oldest]);
    return PINM_FAIL(PINMEM_ERR_LIMIT, "over %d ranges are open, so the oldest ends now; end each range that you start",
                     MARKS_OPEN_MAX);
}

static pinmem_status marks_begin(const char *category, const char *message, mstxRangeId *id) {
    size_t category_size = strlen(category) + 1, length = strnlen(message, MARKS_MESSAGE_MAX);
    struct marks_range *range = calloc(1, sizeof *range + category_size + length + 1);
    if (!range) return PINM_FAIL_METADATA("a range");
    memcpy(range->category, category, category_size);
    range->name = memcpy(range->category + category_size, message, length);

    pinmem_status status = marks_open_count == MARKS_OPEN_MAX ? marks_make_room() : PINMEM_OK;
    while (marks_open[++marks_last_id % MARKS_OPEN_MAX]) continue;
    *id = range->id = marks_last_id;
    marks_open[*id % MARKS_OPEN_MAX] = range;
    marks_open_count++;
    pinm_trace_range_begin(range->category, range->name, *id);
    return status;
}

static mstxRangeId marks_start(struct pinm_mstx_call *call, mstxDomainHandle_t handle, const char *message) {
    struct pinm_mstx_domain *domain = pinm_mstx_enter(call, handle);
    if (!domain) return 0;
    mstxRangeId id = 0;
    pinmem_status status = marks_prepare(message);
    if (status == PINMEM_OK && pinm_trace_on()) {
        status = marks_begin(domain->name, message, &id);
    } else if (status == PINMEM_OK) {
        id = ++marks_last_id;
    }
    pinm_mstx_leave(call, status);
    return id;
}

static void marks_end(struct pinm_mstx_call *call, mstxDomainHandle_t handle, mstxRangeId id) {
    if (!id || !pinm_mstx_enter(call, handle)) return; /* a start that failed has had its message */
    struct marks_range **place = &marks_open[id % MARKS_OPEN_MAX];
    pinmem_status status = PINMEM_OK;
    if (*place && (*place)->id == id) {
        marks_close(place);
    } else if (pinm_trace_on() || id > marks_last_id) {
        status = PINM_FAIL(PINMEM_ERR_NOT_FOUND, "no range with the id %" PRIu64 " is open; end each range once", id);
    }
    pinm_mstx_leave(call, status);
}

void mstxMarkA(const char *message, __attribute__((unused)) aclrtStream stream) {
    PINM_MSTX_CALL(call);
    marks_mark(&call, globalDomain, message);
}

mstxRangeId mstxRangeStartA(const char *message, __attribute__((unused)) aclrtStream stream) {
    PINM_MSTX_CALL(call);
    return marks_start(&call, globalDomain, message);
}

void mstxRangeEnd(mstxRangeId id) {
    PINM_MSTX_CALL(call);
    marks_end(&call, globalDomain, id);
}

void mstxDomainMarkA(mstxDomainHandle_t domain, const char *message, __attribute__((unused)) aclrtStream stream) {
    PINM_MSTX_CALL(call);
    marks_mark(&call, domain, message);
}

mstxRangeId mstxDomainRangeStartA(mstxDomainHandle_t domain, const char *message,
                                  __attribute__((unused)) aclrtStream stream) {
    PINM_MSTX_CALL(call);
    return marks_start(&call, domain, message);
}

void mstxDomainRangeEnd(mstxDomainHandle_t domain, mstxRangeId id) {
    PINM_MSTX_CALL(call);
    marks_end(&call, domain, id);
}
