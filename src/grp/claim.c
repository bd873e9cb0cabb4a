#include "src/grp/claim.h"

#include "src/os/error.h"
#include "src/os/trace.h"

pinmem_status pinm_claim_fail_damaged(const struct pinm_claim *damage) {
    return PINM_FAIL(PINMEM_ERR_DAMAGED,
                     PINM_RANGE_FORMAT
                     " are damaged: rank %d or a thread of it died while changing them; call "
                     "pinmem_grp_clear_damage, and write them again",
                     PINM_RANGE_VALUES(damage->range), damage->rank);
}

pinmem_status pinm_claim_fail_held(struct pinm_range wanted, struct pinm_range held) {
    return PINM_FAIL(PINMEM_ERR_DEADLOCK,
                     "this thread asks for " PINM_RANGE_FORMAT " while it holds " PINM_RANGE_FORMAT
                     "; release those first",
                     PINM_RANGE_VALUES(wanted), PINM_RANGE_VALUES(held));
}

pinmem_status pinm_claim_fail_timeout(struct pinm_range wanted, const struct pinm_claim *blocker, unsigned timeout_ms) {
    return PINM_FAIL(PINMEM_ERR_TIMEOUT,
                     "waited %u ms for " PINM_RANGE_FORMAT ": rank %d %s " PINM_RANGE_FORMAT
                     "; release ranges sooner, or raise wait_timeout_ms",
                     timeout_ms, PINM_RANGE_VALUES(wanted), blocker->rank,
                     blocker->state == PINM_CLAIM_HELD ? "holds" : "is ahead in the queue for",
                     PINM_RANGE_VALUES(blocker->range));
}

pinmem_status pinm_claim_fail_release(const char *kind, uint64_t offset, uint64_t size) {
    return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                     "the release of %" PRIu64 " bytes at offset %" PRIu64
                     " matches no pinmem_grp_obtain_%s; give the "
                     "obtain's pointer, offset and size, once, and for readwrite on the obtain's thread",
                     size, offset, kind);
}

void pinm_claim_trace_wait(struct pinm_range wanted, uint64_t start_ns) {
    if (!pinm_trace_on()) return;
    struct pinm_trace_value values[] = {{"offset", wanted.start}, {"bytes", wanted.end - wanted.start}};
    pinm_trace_slice("group", "wait for a range", start_ns, values, 2);
}

void pinm_claim_print(const struct pinm_claim *claim, FILE *out) {
    static const char *const states[] = {"", "awaited", "held", "damaged"};
    if (claim->state == PINM_CLAIM_FREE) return;
    (void)fprintf(out, "  " PINM_RANGE_FORMAT " %s by rank %d, %s\n", PINM_RANGE_VALUES(claim->range),
                  states[claim->state], claim->rank, claim->mode == PINM_MODE_READ ? "reading" : "writing");
}
