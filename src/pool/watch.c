#include "src/pool/watch.h"

#include <stdlib.h>

#include "src/os/checker.h"
#include "src/os/trace.h"
#include "src/pool/release.h"

#define WATCH_RED_ZONE ((size_t)64)
#define WATCH_QUARANTINE_BLOCKS 1024
#define WATCH_QUARANTINE_BYTES (64 * PINM_MIB)

struct pinm_spin pinm_quarantine_lock;
static struct {
    struct pinm_note *oldest, *newest;
    size_t blocks, bytes;
} watch_quarantine;

/* Whether a bound holds at most `few` blocks of the size, and fewer of them with red zones. */
static bool watch_crowds(size_t bound, size_t size, size_t few) {
    size_t plain = bound / pinm_shape_of(size, 1).size;
    return plain <= few && bound / pinm_shape_of(size + WATCH_RED_ZONE, 1).size < plain;
}

size_t pinm_watch_padded(const struct pinmem_pool *pool, size_t size) {
    /* A program that sized its pool for a few buffers must still get them all. */
    bool crowded = watch_crowds(pool->limit, size, 16) || watch_crowds(pool->reserve, size, 1);
    return pinm_pools.checked && !crowded ? size + WATCH_RED_ZONE : size;
}

void pinm_watch_trace(struct pinmem_pool *pool) {
    if (!pinm_trace_on()) return;
    struct pinm_trace_value values[] = {
        {"pinned", pool->history.pinned}, {"live", pool->history.live}, {"pending", PINM_LOAD(pool->pending_bytes)}};
    pinm_trace_counters(pool->label, values, sizeof values / sizeof *values);
    pool->history.traced = pool->history.live;
    pool->history.traced_ns = pinm_clock_ns();
}

static void watch_count(struct pinm_arena *arena, size_t added, size_t removed) {
    if (pinm_arena_inherited(arena)) return;
    struct pinm_history *history = &arena->pool->history;
    pinm_pools_lock();
    history->live += added - removed;
    history->peak_live = PINM_MAX(history->peak_live, history->live);
    /* A busy pool would fill the disk with changes too small to see. */
    size_t change = PINM_MAX(history->live, history->traced) - PINM_MIN(history->live, history->traced);
    if (pinm_trace_on() && (change > history->traced / 16 || pinm_clock_ns() - history->traced_ns > PINM_NS_PER_MS)) {
        pinm_watch_trace(arena->pool);
    }
    pinm_pools_unlock();
}

bool pinm_watch_allocated(struct pinm_block block, size_t size, const void *call_site) {
    struct pinm_arena *arena = block.extent->arena;
    struct pinm_note *note = pinm_note_create(size);
    pinm_arena_lock(arena);
    struct pinm_note **place = note ? pinm_note_place(block) : NULL;
    if (place) {
        note->call_site = call_site;
        *place = note;
        arena->bytes_out -= pinm_block_size(block) - size;
        pinm_state_publish(pinm_block_state_of(block), PINM_LIVE_NOTED);
    } else {
        pinm_arena_put(arena, block, 0);
        free(note);
    }
    pinm_arena_unlock(arena);
    if (!place) return false;
    if (pinm_pools.checked) pinm_checker_add_block(pinm_block_base(block), size);
    watch_count(arena, size, 0);
    return true;
}

void pinm_watch_freed(struct pinm_arena *arena, size_t size) {
    watch_count(arena, 0, size);
}

/* The arena's counts leave out a block in quarantine, and the bytes of any other that are not the user's. */
static void watch_put(struct pinm_note *note, bool quarantined, uint32_t freed_at) {
    struct pinm_arena *arena = note->block.extent->arena;
    pinm_arena_lock(arena);
    arena->blocks_out += quarantined;
    arena->bytes_out += pinm_block_size(note->block) - (quarantined ? 0 : note->size);
    pinm_arena_put(arena, note->block, freed_at);
    pinm_arena_unlock(arena);
    free(note);
}

static void watch_discharge_oldest(void) {
    struct pinm_note *note = watch_quarantine.oldest;
    watch_quarantine.oldest = note->next;
    watch_quarantine.blocks--;
    watch_quarantine.bytes -= note->size;
    watch_put(note, true, 0);
}

static void watch_detain(struct pinm_note *note) {
    struct pinm_arena *arena = note->block.extent->arena;
    pinm_checker_remove_block(pinm_block_base(note->block), note->size);
    pinm_spin_lock(&pinm_quarantine_lock);
    /* Before adding, so that the latest block stays whatever its size. */
    while (watch_quarantine.blocks >= WATCH_QUARANTINE_BLOCKS || watch_quarantine.bytes > WATCH_QUARANTINE_BYTES) {
        watch_discharge_oldest();
    }
    *(watch_quarantine.blocks++ ? &watch_quarantine.newest->next : &watch_quarantine.oldest) = note;
    watch_quarantine.newest = note;
    watch_quarantine.bytes += note->size;
    pinm_arena_lock(arena);
    arena->blocks_out--;
    arena->bytes_out -= note->size;
    pinm_arena_unlock(arena);
    pinm_spin_unlock(&pinm_quarantine_lock);
}

void pinm_watch_release(struct pinm_freeing claim, uint32_t freed_at) {
    struct pinm_note *note = claim.note;
    if (!pinm_pools.watched) {
        if (note) free(note);
        pinm_release(claim.block, claim.state == PINM_LIVE, freed_at);
        return;
    }
    note->block = claim.block;
    if (pinm_pools.checked) {
        watch_detain(note);
    } else {
        watch_put(note, false, freed_at);
    }
}

void pinm_watch_end_quarantine(void) {
    if (!pinm_pools.checked) return;
    pinm_spin_lock(&pinm_quarantine_lock);
    while (watch_quarantine.blocks) watch_discharge_oldest();
    pinm_spin_unlock(&pinm_quarantine_lock);
}
