/* The obtains that take no lock, kept so that a release can be matched. Any thread may return a loan. */
#ifndef PINM_GRP_LOANS_H
#define PINM_GRP_LOANS_H

#include <pthread.h>
#include <stdalign.h>
#include <stddef.h>

#include "src/grp/claim.h"

enum pinm_loan_kind { PINM_LOAN_READONLY, PINM_LOAN_WRITEONLY, PINM_LOAN_READWRITE };

struct pinm_loan {
    const void *data;
    uint64_t offset, size;
    enum pinm_loan_kind kind;
};

enum { PINM_LOAN_SHARD_BITS = 6 };

struct pinm_loans {
    struct pinm_loan_shard {
        alignas(64) pthread_mutex_t mutex;
        struct pinm_loan *loans;
        size_t count, capacity;
    } shards[1 << PINM_LOAN_SHARD_BITS];
};

void pinm_loans_init(struct pinm_loans *loans);
void pinm_loans_destroy(struct pinm_loans *loans);

pinmem_status pinm_loans_add(struct pinm_loans *loans, const struct pinm_loan *loan);

/* Whether there was such a loan. */
bool pinm_loans_remove(struct pinm_loans *loans, const struct pinm_loan *loan);

/* Whether there is any loan. If so, `range` gets the bytes of one. */
bool pinm_loans_any(struct pinm_loans *loans, struct pinm_range *range);

#endif
