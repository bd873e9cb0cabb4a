#include "src/registry/table.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "src/os/error.h"

/* From 1 to 2^31, which leaves as many for reuse. Steps of the golden ratio keep any run of them well spread. */
static uint64_t table_first_generation(void) {
    static atomic_uint tables;
    return ((atomic_fetch_add_explicit(&tables, 1, memory_order_relaxed) + 1) * 0x9e3779b9U >> 1) + 1;
}

/* The array with room for `needed` items, or NULL. */
static void *table_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return items;
    needed += needed / 4 + 4;
    if ((items = realloc(items, needed * item_size))) *capacity = needed;
    return items;
}

static bool table_cover_details(struct pinm_table *table, size_t seats) {
    struct pinm_details *details = table_grow(table->details, &table->details_capacity, seats, sizeof *details);
    if (details) table->details = details;
    return details;
}

pinmem_status pinm_table_reserve(struct pinm_table *table, size_t count, bool detailed) {
    if (count > PINMEM_REGIONS_MAX - table->count) {
        return PINM_FAIL(PINMEM_ERR_LIMIT,
                         "cannot register %zu more: a domain holds at most %u regions and as many heaps; use several "
                         "domains",
                         count, PINMEM_REGIONS_MAX);
    }
    size_t needed = table->count + count > table->seats_used ? table->count + count : table->seats_used;
    uint64_t *seats = table_grow(table->seats, &table->seats_capacity, needed, sizeof *seats);
    if (seats) table->seats = seats;
    if (!seats || (detailed && !table_cover_details(table, needed))) return PINM_FAIL_METADATA("the registry");
    if (!table->first_generation) table->first_generation = table_first_generation();
    return PINMEM_OK;
}

enum pinm_index_result pinm_table_stage_insert(struct pinm_table *table, struct pinm_span span, unsigned flags,
                                               const struct pinm_details *details, struct pinm_leaf *hint,
                                               uint64_t *handle, struct pinm_span *obstacle) {
    uint64_t next = table->vacant ? table->vacant : table->first_generation * PINMEM_REGIONS_MAX + table->seats_used;
    uint64_t tag = next << PINM_TAG_BITS | flags | (details ? PINM_TAG_DETAILED : 0);
    enum pinm_index_result result = pinm_index_stage_insert(&table->index, span, tag, hint, obstacle);
    if (result != PINM_INDEX_DONE) return result;
    size_t seat = pinm_handle_seat(next);
    if (table->vacant) {
        table->vacant = table->seats[seat];
        __builtin_prefetch(&table->seats[pinm_handle_seat(table->vacant)], 1);
    } else {
        table->seats_used++;
    }
    table->seats[seat] = span.start;
    if (details) table->details[seat] = *details;
    table->count++;
    *handle = next;
    return result;
}

static void table_vacate(struct pinm_index *index, uint64_t tag) {
    struct pinm_table *table = (struct pinm_table *)index;
    uint64_t next = pinm_tag_handle(tag) + PINMEM_REGIONS_MAX;
    if (tag & PINM_TAG_DETAILED) free(pinm_table_details(table, tag).name);
    if (next > PINM_HANDLE_MAX) return;
    table->seats[pinm_handle_seat(next)] = table->vacant;
    table->vacant = next;
    table->count--;
}

void pinm_table_settle(struct pinm_table *table, bool publish) {
    pinm_index_settle(&table->index, publish, table_vacate);
}

struct pinm_details *pinm_table_edit(struct pinm_table *table, struct pinm_slot slot) {
    uint64_t tag = pinm_slot_entry(slot).tag;
    size_t seat = pinm_handle_seat(pinm_tag_handle(tag));
    if (!(tag & PINM_TAG_DETAILED)) {
        if (!table_cover_details(table, seat + 1)) return NULL;
        table->details[seat] = (struct pinm_details){0};
        pinm_slot_set_tag(slot, tag | PINM_TAG_DETAILED);
    }
    return &table->details[seat];
}

void pinm_table_destroy(struct pinm_table *table) {
    if (table->details) { /* there may be names to free */
        pinm_index_stage_clear(&table->index, (struct pinm_span){0, PINM_TREE_END}, PINM_TAG_DETAILED);
        pinm_table_settle(table, true);
    }
    pinm_index_destroy(&table->index);
    free(table->seats);
    free(table->details);
    memset(table, 0, sizeof *table);
}
