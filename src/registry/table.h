/* An index whose entries have handles and details. A domain has one for its heaps and one for its regions.
 *
 * An entry's tag is its handle, above a few flags. A handle is a generation and a seat. The seat holds only the
 * entry's start, and a handle is good if the entry found there bears it, so removal leaves nothing to invalidate. A
 * seat is used again with the next generation, and abandoned when those run out: a table never repeats a handle. Tables
 * start their generations far apart, so that a handle from one is all but sure to be unknown in another. */
#ifndef PINM_REGISTRY_TABLE_H
#define PINM_REGISTRY_TABLE_H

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
    uint64_t *seats;              /* an entry's start; in a vacant seat, the next value of `vacant` */
    struct pinm_details *details; /* by seat */
    size_t seats_used, seats_capacity, details_capacity;
    uint64_t vacant; /* the next handle to give out, or 0 to take a new seat */
    uint64_t first_generation;
    size_t count; /* of seats that are not vacant: in use, staged or abandoned */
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

/* Makes sure of seats for `count` more entries, and of their details if asked. LIMIT or NO_MEMORY. */
pinmem_status pinm_table_reserve(struct pinm_table *table, size_t count, bool detailed);

/* As pinm_index_stage_insert, into a reserved seat. `details` may be NULL; on success the table owns their name. */
enum pinm_index_result pinm_table_stage_insert(struct pinm_table *table, struct pinm_span span, unsigned flags,
                                               const struct pinm_details *details, struct pinm_leaf *hint,
                                               uint64_t *handle, struct pinm_span *obstacle);

/* Publishes or discards all that is staged in the table's index. */
void pinm_table_settle(struct pinm_table *table, bool publish);

/* An entry's details, to be changed, or NULL if out of memory. Good until the next call on the table. */
struct pinm_details *pinm_table_edit(struct pinm_table *table, struct pinm_slot slot);

void pinm_table_destroy(struct pinm_table *table);

#endif
