#include "src/grp/loans.h"

#include <stdlib.h>

#include "src/os/error.h"

enum { LOAN_SHARDS = 1 << PINM_LOAN_SHARD_BITS };

void pinm_loans_init(struct pinm_loans *loans) {
    for (int i = 0; i < LOAN_SHARDS; i++)
        loans->shards[i] = (struct pinm_loan_shard){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

void pinm_loans_destroy(struct pinm_loans *loans) {
    for (int i = 0; i < LOAN_SHARDS; i++) free(loans->shards[i].loans);
}

static struct pinm_loan_shard *loans_lock(struct pinm_loans *loans, uint64_t offset) {
    struct pinm_loan_shard *shard =
        &loans->shards[offset * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PINM_LOAN_SHARD_BITS)];
    pthread_mutex_lock(&shard->mutex);
    return shard;
}

static bool loans_grow(struct pinm_loan_shard *shard) {
    size_t capacity = shard->capacity ? 2 * shard->capacity : 4;
    struct pinm_loan *grown = realloc(shard->loans, capacity * sizeof *grown);
    if (!grown) return false;
    shard->loans = grown;
    shard->capacity = capacity;
    return true;
}

pinmem_status pinm_loans_add(struct pinm_loans *loans, const struct pinm_loan *loan) {
    struct pinm_loan_shard *shard = loans_lock(loans, loan->offset);
    bool room = shard->count < shard->capacity || loans_grow(shard);
    if (room) shard->loans[shard->count++] = *loan;
    pthread_mutex_unlock(&shard->mutex);
    return room ? PINMEM_OK : PINM_FAIL_METADATA("the record of an obtain");
}

bool pinm_loans_remove(struct pinm_loans *loans, const struct pinm_loan *loan) {
    struct pinm_loan_shard *shard = loans_lock(loans, loan->offset);
    bool found = false;
    for (size_t i = shard->count; i-- && !found;) {
        struct pinm_loan *each = &shard->loans[i];
        found = each->data == loan->data && each->offset == loan->offset && each->size == loan->size &&
                each->kind == loan->kind;
        if (found && i != --shard->count) *each = shard->loans[shard->count];
    }
    pthread_mutex_unlock(&shard->mutex);
    return found;
}

bool pinm_loans_any(struct pinm_loans *loans, struct pinm_range *range) {
    bool any = false;
    for (struct pinm_loan_shard *shard = loans->shards; shard < loans->shards + LOAN_SHARDS && !any; shard++) {
        pthread_mutex_lock(&shard->mutex);
        any = shard->count;
        if (any) *range = (struct pinm_range){shard->loans->offset, shard->loans->offset + shard->loans->size};
        pthread_mutex_unlock(&shard->mutex);
    }
    return any;
}
