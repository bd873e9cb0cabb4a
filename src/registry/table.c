#include "src/registry/table.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "src/os/error.h"

/* From 1 to 2^31, which leaves as many for reuse. Steps of the golden ratio keep any run of them well spread. */
static uint64_t seats_first_generation(void) {
    static atomic_uint tables;
    return ((atomic_fetch_add_explicit(&tables, 1, memory_order_relaxed) + 1) * 0x9e3779b9U >> 1) + 1;
}

/* The array with room for `needed` items, or NULL. */
static void *seats_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return items;
    needed += needed / 3 + 4;
    if (needed > PINMEM_REGIONS_MAX) needed = PINMEM_REGIONS_MAX;
    void *grown = realloc(items, needed * item_size);
    if (grown) *capacity = needed;
    return grown;
}

static bool seats_cover(uint64_t **words, size_t *capacity, size_t seats) {
    uint64_t *grown = seats_grow(*words, capacity, seats, sizeof *grown);
    if (grown) *words = grown;
    return grown;
}

static bool seats_cover_details(struct pinm_table *table, size_t seats) {
    struct pinm_details *details = seats_grow(table->details, &table->details_capacity, seats, sizeof *details);
    if (details) table->details = details;
    return details;
}

pinmem_status pinm_table_expand(struct pinm_table *table, size_t count, bool detailed) {
    size_t needed = table->seats_used + (count > table->vacant_count ? count - table->vacant_count : 0);
    if (needed > PINMEM_REGIONS_MAX) {
        return PINM_FAIL(PINMEM_ERR_LIMIT,
                         "cannot register %zu more: a domain holds at most %u regions and as many heaps; use several "
                         "domains",
                         count, PINMEM_REGIONS_MAX);
    }
    if (!table->first_generation) table->first_generation = seats_first_generation();
    if (!seats_cover(&table->vacant, &table->vacant_capacity, needed) ||
        !seats_cover(&table->seats, &table->seats_capacity, needed) ||
        (detailed && !seats_cover_details(table, needed)))
        return PINM_FAIL_METADATA("the registry");

    return PINMEM_OK;
}

struct pinm_details *pinm_table_edit(struct pinm_table *table, struct pinm_slot slot) {
    uint64_t tag = pinm_slot_entry(slot).tag;
    size_t seat = pinm_handle_seat(pinm_tag_handle(tag));
    if (!(tag & PINM_TAG_DETAILED)) {
        if (!seats_cover_details(table, seat + 1)) return NULL;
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
    free(table->vacant);
    free(table->details);
    memset(table, 0, sizeof *table);
}
