/* An index whose entries have handles and details. A domain has one for its heaps and one for its regions.
 *
 * An entry's tag is its handle, above a few flags. A handle is a generation and a seat. The seat holds only the
 * entry's start, and a handle is good if the entry found there bears it, so removal leaves nothing to invalidate. A
 * seat is used again with the next generation, and abandoned when those run out: a table never repeats a handle. Tables
 * start their generations far apart, so that a handle from one is all but sure to be unknown in another. */
#ifndef PINM_REGISTRY_TABLE_H
#define PINM_REGISTRY_TABLE_H

#include <stdlib.h>

#include <pinmem/registry.h>

#include "src/registry/index.h"

enum {
    PINM_TAG_ACCESS = PINMEM_ACCESS_READ | PINMEM_ACCESS_WRITE,
    PINM_TAG_IN_HEAP = 4,
    PINM_TAG_DETAILED = 8, /* its seat's details have been filled in */
    PINM_TAG_BITS = 4
};

/* What most entries do without. */
struct pinm_details {
    char *name; /* owned, or NULL */
    void *user_data;
    const void *site; /* the call that registered it, if PINMEM_REPORT is set */
};

/* All zeroes is an empty table. */
struct pinm_table {
    struct pinm_index index;
    uint64_t *seats;              /* an entry's start */
    struct pinm_details *details; /* by seat */
    uint64_t *vacant;             /* a stack of each vacant seat's next handle, with room for all the seats */
    size_t seats_used, vacant_count, seats_capacity, vacant_capacity, details_capacity;
    uint64_t first_generation;
};

/* The highest handle. Those above are free for other layers to use. */
#define PINM_HANDLE_MAX (UINT64_MAX >> PINM_TAG_BITS)

static inline uint64_t pinm_tag_handle(uint64_t tag) {
    return tag >> PINM_TAG_BITS;
}

static inline size_t pinm_handle_seat(uint64_t handle) {
    return handle % PINMEM_REGIONS_MAX;
}

/* Where to look for a handle's entry. Any value is safe. */
static inline uint64_t pinm_table_start(const struct pinm_table *table, uint64_t handle) {
    return pinm_handle_seat(handle) < table->seats_used ? table->seats[pinm_handle_seat(handle)] : PINM_TREE_END;
}

static inline struct pinm_slot pinm_table_at_handle(struct pinm_table *table, uint64_t handle) {
    struct pinm_slot slot = pinm_index_at(&table->index, pinm_table_start(table, handle), NULL);
    if (slot.leaf && pinm_tag_handle(pinm_slot_entry(slot).tag) != handle) slot.leaf = NULL;
    return slot;
}

static inline struct pinm_details pinm_table_details(const struct pinm_table *table, uint64_t tag) {
    return tag & PINM_TAG_DETAILED ? table->details[pinm_handle_seat(pinm_tag_handle(tag))] : (struct pinm_details){0};
}

pinmem_status pinm_table_expand(struct pinm_table *table, size_t count, bool detailed);

/* Makes sure of seats for `count` > 0 more entries, and of their details if asked. LIMIT or NO_MEMORY. */
static inline pinmem_status pinm_table_reserve(struct pinm_table *table, size_t count, bool detailed) {
    size_t most = table->seats_used + count;
    bool covered = most <= table->seats_capacity && most <= table->vacant_capacity && !detailed;
    return covered ? PINMEM_OK : pinm_table_expand(table, count, detailed);
}

/* As pinm_index_stage_insert, into a reserved seat. `details` may be NULL; on success the table owns their name. */
static inline __attribute__((always_inline)) enum pinm_index_result pinm_table_stage_insert(
    struct pinm_table *table, struct pinm_span span, unsigned flags, const struct pinm_details *details,
    struct pinm_leaf *hint, uint64_t *handle, struct pinm_span *obstacle) {
    uint64_t next = table->vacant_count ? table->vacant[table->vacant_count - 1]
                                        : table->first_generation * PINMEM_REGIONS_MAX + table->seats_used;
    uint64_t tag = next << PINM_TAG_BITS | flags | (details ? PINM_TAG_DETAILED : 0);
    enum pinm_index_result result = pinm_index_stage_insert(&table->index, span, tag, hint, obstacle);
    if (result != PINM_INDEX_DONE) return result;
    size_t seat = pinm_handle_seat(next);
    if (!table->vacant_count) {
        table->seats_used++;
    } else if (--table->vacant_count) {
        __builtin_prefetch(&table->seats[pinm_handle_seat(table->vacant[table->vacant_count - 1])], 1);
    }
    table->seats[seat] = span.start;
    if (details) table->details[seat] = *details;
    *handle = next;
    return result;
}

/* Publishes or discards all that is staged in the table's index. */
static inline void pinm_table_settle(struct pinm_table *table, bool publish) {
    if (!table->index.staged) return;
    uint64_t *vacant = table->vacant + table->vacant_count, *ended = vacant;
    for (size_t count = pinm_index_settle(&table->index, publish, ended); count; count--, ended++) {
        if (*ended & PINM_TAG_DETAILED) free(pinm_table_details(table, *ended).name);
        *vacant = pinm_tag_handle(*ended) + PINMEM_REGIONS_MAX;
        vacant += *vacant <= PINM_HANDLE_MAX;
    }
    table->vacant_count = (size_t)(vacant - table->vacant);
}

/* An entry's details, to be changed, or NULL if out of memory. Good until the next call on the table. */
struct pinm_details *pinm_table_edit(struct pinm_table *table, struct pinm_slot slot);

void pinm_table_destroy(struct pinm_table *table);

#endif
