/* Checking a caller's ranges, and saying what is wrong with them. */
#ifndef PINM_REGISTRY_SPAN_H
#define PINM_REGISTRY_SPAN_H

#include <pinmem/registry.h>

#include "src/registry/index.h"

static inline struct pinm_span pinm_span_of(pinmem_range range) {
    return (struct pinm_span){(uintptr_t)range.ptr, range.size};
}

static inline pinmem_range pinm_range_of(struct pinm_span span) {
    return (pinmem_range){(const void *)span.start, span.size};
}

/* Whether an index can hold it. */
static inline bool pinm_span_is_valid(struct pinm_span span) {
    return span.size - 1 < INT64_MAX && span.size <= PINM_TREE_END - span.start;
}

static inline bool pinm_span_holds(struct pinm_span outer, struct pinm_span inner) {
    return inner.start - outer.start < outer.size && inner.size <= outer.size - (inner.start - outer.start);
}

/* "0x1000..0x1040 (64 B)", for a %s argument. */
struct pinm_span_text {
    char text[72];
};
struct pinm_span_text pinm_span_format(struct pinm_span span);
#define PINM_SPAN(span) (pinm_span_format(span).text)

/* A span is not valid, leaves its heap, or was refused by an index. `what` is "heap" or "region". */
pinmem_status pinm_span_fail_invalid(const char *what, struct pinm_span span);
pinmem_status pinm_span_fail_outside(struct pinm_span span, struct pinm_span heap);
pinmem_status pinm_span_fail_refused(const char *what, struct pinm_span span, enum pinm_index_result result,
                                     const struct pinm_span *obstacle);

/* `heap` is NULL for none. */
static inline pinmem_status pinm_span_check_region(struct pinm_span span, const struct pinm_span *heap) {
    if (!pinm_span_is_valid(span)) return pinm_span_fail_invalid("region", span);
    return !heap || pinm_span_holds(*heap, span) ? PINMEM_OK : pinm_span_fail_outside(span, *heap);
}

#endif
