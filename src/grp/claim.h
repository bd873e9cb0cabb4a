/* Ranges of a group's bytes, claims on them, and the rule for who waits for whom. Both transports lock by this rule. */
#ifndef PINM_GRP_CLAIM_H
#define PINM_GRP_CLAIM_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <pinmem/status.h>

/* The bytes from start up to, but not including, end. */
struct pinm_range {
    uint64_t start, end;
};

/* For a message: PINM_FAIL(status, "cannot have " PINM_RANGE_FORMAT, PINM_RANGE_VALUES(range)). */
#define PINM_RANGE_FORMAT "bytes [%" PRIu64 ", %" PRIu64 ")"
#define PINM_RANGE_VALUES(range) (range).start, (range).end

static inline bool pinm_range_same(struct pinm_range a, struct pinm_range b) {
    return a.start == b.start && a.end == b.end;
}

static inline bool pinm_range_empty(struct pinm_range range) {
    return range.start >= range.end;
}

static inline struct pinm_range pinm_range_common(struct pinm_range a, struct pinm_range b) {
    return (struct pinm_range){a.start > b.start ? a.start : b.start, a.end < b.end ? a.end : b.end};
}

/* The least range that holds both. */
static inline struct pinm_range pinm_range_span(struct pinm_range a, struct pinm_range b) {
    if (pinm_range_empty(a)) return b;
    return (struct pinm_range){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

static inline bool pinm_range_overlap(struct pinm_range a, struct pinm_range b) {
    return !pinm_range_empty(pinm_range_common(a, b));
}

enum pinm_claim_state { PINM_CLAIM_FREE = 0, PINM_CLAIM_WAITING, PINM_CLAIM_HELD, PINM_CLAIM_DAMAGED };

/* Reads share their bytes with reads, and MPI's atomic sums with each other. A write shares them with nothing. */
enum pinm_claim_mode { PINM_MODE_READ = 0, PINM_MODE_WRITE, PINM_MODE_ACCUMULATE };

/* The ticket of a request that has not joined the queue, and so comes after every waiter. */
#define PINM_TICKET_NONE UINT64_MAX

struct pinm_claim {
    struct pinm_range range;
    uint64_t ticket; /* its place in the queue */
    int32_t rank;
    uint16_t seat; /* the thread, on one node */
    uint8_t mode;
    uint8_t state; /* one byte, so that a change of it is never seen in part */
};

/* Whether `other` makes the request wait. A thread that holds a range passes the queue, or the queue would make cycles.
 */
static inline bool pinm_claim_blocks(const struct pinm_claim *other, const struct pinm_claim *request, bool holding) {
    if (!pinm_range_overlap(other->range, request->range)) return false;
    if (other->mode == request->mode && other->mode != PINM_MODE_WRITE) return false;
    if (other->state == PINM_CLAIM_HELD) return true;
    if (other->state != PINM_CLAIM_WAITING || holding) return false;
    return other->ticket != request->ticket ? other->ticket < request->ticket : other->rank < request->rank;
}

/* Puts what is left of a claim without the bytes of `cut`, which overlaps it, in `rest`. Returns how many parts. */
static inline int pinm_claim_cut(const struct pinm_claim *claim, struct pinm_range cut, struct pinm_claim rest[2]) {
    int count = 0;
    rest[0] = rest[1] = *claim;
    if (claim->range.start < cut.start) rest[count++].range.end = cut.start;
    if (claim->range.end > cut.end) rest[count++].range.start = cut.end;
    return count;
}

/* The ways in which a request for `wanted` fails. Each sets the message and gives the status. */
pinmem_status pinm_claim_fail_damaged(const struct pinm_claim *damage);
pinmem_status pinm_claim_fail_held(struct pinm_range wanted, struct pinm_range held);
pinmem_status pinm_claim_fail_timeout(struct pinm_range wanted, const struct pinm_claim *blocker, unsigned timeout_ms);
pinmem_status pinm_claim_fail_release(const char *kind, uint64_t offset, uint64_t size);

/* Puts a wait for these bytes, which began at start_ns and ends now, in the trace. */
void pinm_claim_trace_wait(struct pinm_range wanted, uint64_t start_ns);

void pinm_claim_print(const struct pinm_claim *claim, FILE *out);

#endif
