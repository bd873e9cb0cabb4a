#include "src/registry/span.h"

#include <inttypes.h>
#include <stdio.h>

#include "src/os/error.h"

struct pinm_span_text pinm_span_format(struct pinm_span span) {
    struct pinm_span_text out;
    (void)snprintf(out.text, sizeof out.text, "0x%" PRIx64 "..0x%" PRIx64 " (%s)", span.start, span.start + span.size,
                   PINM_SIZE(span.size));
    return out;
}

pinmem_status pinm_span_fail_invalid(const char *what, struct pinm_span span) {
    if (span.size == 0) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the %s at 0x%" PRIx64 " is empty; it needs at least one byte", what,
                         span.start);
    }
    return PINM_FAIL(PINMEM_ERR_RANGE, "the %s of %" PRIu64 " bytes at 0x%" PRIx64 " %s", what, span.size, span.start,
                     span.size > INT64_MAX ? "is larger than PTRDIFF_MAX; check for a negative size"
                                           : "wraps around the end of the address space; check its size");
}

pinmem_status pinm_span_fail_outside(struct pinm_span span, struct pinm_span heap) {
    return PINM_FAIL(PINMEM_ERR_RANGE, "the region %s is not inside its heap %s; check its size and its heap",
                     PINM_SPAN(span), PINM_SPAN(heap));
}

pinmem_status pinm_span_fail_refused(const char *what, struct pinm_span span, enum pinm_index_result result,
                                     const struct pinm_span *obstacle) {
    if (result == PINM_INDEX_NO_MEMORY) return PINM_FAIL_METADATA("the registry");
    return PINM_FAIL(PINMEM_ERR_OVERLAP,
                     "the %s %s overlaps the %s %s; unregister that one first, or give a nested allocator a domain of "
                     "its own",
                     what, PINM_SPAN(span), what, PINM_SPAN(*obstacle));
}
