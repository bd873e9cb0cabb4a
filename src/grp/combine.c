#include "src/grp/combine.h"

#include <stdlib.h>
#include <string.h>

#include "src/grp/cluster.h"
#include "src/grp/request.h"
#include "src/grp/seat.h"

enum { COMBINE_DOUBLES = 1 << 20, COMBINE_ENTRIES = 1 << 14, COMBINE_INDEX_BITS = 15, COMBINE_OBSTACLES = 32 };

/* Sums travel a batch at a time, so that the buffers at both ends stay in cache. */
enum { COMBINE_BATCH_DOUBLES = 1 << 17 };

struct combine_entry {
    struct pinm_range range;
    uint32_t at; /* in the log's terms */
    int owner;   /* -1 once it is sent */
};

struct combine_turn {
    uint64_t key;
    struct combine_entry *entry;
};

struct pinm_combine_log {
    double terms[COMBINE_DOUBLES], merged[COMBINE_BATCH_DOUBLES + PINM_COMBINE_LARGEST / sizeof(double)];
    struct combine_entry entries[COMBINE_ENTRIES];
    struct combine_turn order[COMBINE_ENTRIES];
    struct pinm_range runs[COMBINE_ENTRIES];
    uint16_t index[1 << COMBINE_INDEX_BITS]; /* 1 + an entry's number, by its range, with linear probing */
};

static size_t combine_count(struct pinm_range range) {
    return (range.end - range.start) / sizeof(double);
}

static uint16_t *combine_find(struct pinm_combine_log *log, struct pinm_range range) {
    size_t at = (range.start + (range.end << 32)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - COMBINE_INDEX_BITS);
    while (log->index[at] && !pinm_range_same(log->entries[log->index[at] - 1].range, range))
        at = (at + 1) % (1 << COMBINE_INDEX_BITS);
    return &log->index[at];
}

static void combine_append(struct pinm_combiner *combiner, int owner, struct pinm_range range, const double *terms) {
    struct pinm_combine_log *log = combiner->log;
    memmove(log->terms + combiner->doubles, terms, range.end - range.start);
    log->entries[combiner->entries++] = (struct combine_entry){range, (uint32_t)combiner->doubles, owner};
    *combine_find(log, range) = (uint16_t)combiner->entries;
    combiner->doubles += combine_count(range);
    combiner->owners[owner].bounds = pinm_range_span(combiner->owners[owner].bounds, range);
}

/* Rebuilds the log from the entries that are not sent. */
static void combine_compact(pinmem_grp *grp) {
    struct pinm_combiner *combiner = &grp->cluster->combiner;
    struct pinm_combine_log *log = combiner->log;
    size_t count = combiner->entries;
    for (size_t i = count; i--;) { /* latest first, so that no probe passes a cleared place */
        *combine_find(log, log->entries[i].range) = 0;
        combiner->owners[pinm_grp_owner_of(grp, log->entries[i].range.start)].bounds = (struct pinm_range){0, 0};
    }
    combiner->entries = combiner->doubles = 0;
    for (size_t i = 0; i < count; i++) {
        struct combine_entry entry = log->entries[i];
        if (entry.owner >= 0) combine_append(combiner, entry.owner, entry.range, log->terms + entry.at);
    }
}

/* The claims on one board that keep sums out. The last place takes in all that do not fit. */
struct combine_obstacles {
    struct pinm_claim claims[COMBINE_OBSTACLES];
    int count;
};

static void combine_note(void *context, const struct pinm_piece *piece, const struct pinm_claim *other, int slot) {
    (void)slot;
    struct combine_obstacles *obstacles = context;
    if (other->state != PINM_CLAIM_DAMAGED && !pinm_claim_blocks(other, &piece->claim, pinm_seat_holding())) return;
    if (obstacles->count < COMBINE_OBSTACLES) {
        obstacles->claims[obstacles->count++] = *other;
    } else {
        struct pinm_claim *last = &obstacles->claims[COMBINE_OBSTACLES - 1];
        last->range = pinm_range_span(last->range, other->range);
    }
}

static bool combine_obstructed(const struct combine_obstacles *obstacles, struct pinm_range range) {
    for (int i = 0; i < obstacles->count; i++) {
        if (pinm_range_overlap(obstacles->claims[i].range, range)) return true;
    }
    return false;
}

static void combine_send_batch(pinmem_grp *grp, int owner, size_t runs) {
    struct pinm_combine_log *log = grp->cluster->combiner.log;
    struct pinm_wire_place first = pinm_cluster_where(grp, owner, grp->memory.offsets[owner]);
    grp->wire.calls->add_doubles(&grp->wire, first, log->runs, runs, log->merged);
    grp->wire.calls->flush(&grp->wire, grp->memory.window, owner);
}

/* Sends those of one owner's entries, which are in order, that nothing obstructs. The caller's claim covers them. */
static void combine_send(pinmem_grp *grp, const struct combine_turn *turns, size_t count,
                         const struct combine_obstacles *obstacles) {
    struct pinm_combine_log *log = grp->cluster->combiner.log;
    int owner = turns->entry->owner;
    uint64_t base = grp->memory.offsets[owner];
    size_t runs = 0;
    double *end = log->merged;
    for (const struct combine_turn *turn = turns; turn < turns + count; turn++) {
        struct combine_entry *entry = turn->entry;
        if (combine_obstructed(obstacles, entry->range)) continue;
        if (end - log->merged >= COMBINE_BATCH_DOUBLES) {
            combine_send_batch(grp, owner, runs);
            runs = 0;
            end = log->merged;
        }
        struct pinm_range range = {entry->range.start - base, entry->range.end - base};
        if (!runs || range.start > log->runs[runs - 1].end)
            log->runs[runs++] = (struct pinm_range){range.start, range.start};
        struct pinm_range *run = &log->runs[runs - 1];
        size_t shared = combine_count(pinm_range_common(range, *run)), fresh = combine_count(range) - shared;
        grp->sum(end - combine_count((struct pinm_range){range.start, run->end}), log->terms + entry->at, shared);
        memcpy(end, log->terms + entry->at + shared, fresh * sizeof(double));
        end += fresh;
        run->end += fresh * sizeof(double);
        entry->owner = -1;
    }
    if (runs) combine_send_batch(grp, owner, runs);
}

/* One claim spans them all. It never waits, so it holds up the bytes in between only while the sums travel. Returns
 * whether it met another. */
static bool combine_try_span(pinmem_grp *grp, const struct combine_turn *turns, size_t count, struct pinm_range span) {
    struct pinm_piece piece;
    pinm_board_piece(grp, &piece, turns->entry->owner, span, PINM_MODE_ACCUMULATE, true);
    if (pinm_board_place(grp, &piece, 1)) return false;
    pinm_board_post(grp, &piece, 1, PINM_CLAIM_HELD, 0);
    struct combine_obstacles obstacles = {.count = 0};
    if (!pinm_board_look(grp, &piece, 1, combine_note, &obstacles)) combine_send(grp, turns, count, &obstacles);
    pinm_board_post(grp, &piece, 1, PINM_CLAIM_FREE, 0);
    return obstacles.count;
}

/* A span never joins the queue, so those of several ranks in turn could keep a waiter out for ever. After meeting
 * another claim, it therefore looks first, and its spans go around what it sees. */
static void combine_try_owner(pinmem_grp *grp, const struct combine_turn *turns, size_t count) {
    struct pinm_combine_owner *owner = &grp->cluster->combiner.owners[turns->entry->owner];
    struct combine_obstacles seen = {.count = 0};
    if (owner->contended) {
        struct pinm_piece all;
        pinm_board_piece(grp, &all, turns->entry->owner, owner->bounds, PINM_MODE_ACCUMULATE, true);
        if (pinm_board_look(grp, &all, 1, combine_note, &seen)) return;
    }
    owner->contended = seen.count;
    for (size_t first = 0, next; first < count; first = next) {
        struct pinm_range span = {0, 0};
        for (next = first; next < count; next++) {
            struct pinm_range wider = pinm_range_span(span, turns[next].entry->range);
            if (combine_obstructed(&seen, wider)) break;
            span = wider;
        }
        if (next == first) {
            next++;
        } else {
            owner->contended |= combine_try_span(grp, turns + first, next - first, span);
        }
    }
}

static int combine_compare(const void *a, const void *b) {
    uint64_t left = ((const struct combine_turn *)a)->key, right = ((const struct combine_turn *)b)->key;
    return (left > right) - (left < right);
}

/* Sends whatever can go without waiting. Each rank begins with the owners after itself, so that they do not all crowd
 * one. */
static void combine_try(pinmem_grp *grp) {
    struct pinm_combiner *combiner = &grp->cluster->combiner;
    struct combine_turn *order = combiner->log->order;
    for (size_t i = 0; i < combiner->entries; i++) {
        struct combine_entry *entry = &combiner->log->entries[i];
        order[i] = (struct combine_turn){entry->range.start - grp->memory.offsets[grp->me], entry};
    }
    qsort(order, combiner->entries, sizeof *order, combine_compare);
    for (size_t first = 0, next = 0; first < combiner->entries; first = next) {
        while (next < combiner->entries && order[next].entry->owner == order[first].entry->owner) next++;
        combine_try_owner(grp, order + first, next - first);
    }
    combine_compact(grp);
}

static bool combine_has_room(const struct pinm_combiner *combiner, size_t count) {
    return combiner->entries < COMBINE_ENTRIES && count <= COMBINE_DOUBLES - combiner->doubles;
}

bool pinm_combine_add(pinmem_grp *grp, int owner, struct pinm_range range, const double *terms) {
    struct pinm_combiner *combiner = &grp->cluster->combiner;
    if (!combiner->owners) combiner->owners = calloc((size_t)grp->n, sizeof *combiner->owners);
    if (!combiner->log) combiner->log = calloc(1, sizeof *combiner->log);
    if (!combiner->owners || !combiner->log) return false;
    uint16_t earlier = *combine_find(combiner->log, range);
    if (earlier) {
        grp->sum(combiner->log->terms + combiner->log->entries[earlier - 1].at, terms, combine_count(range));
        return true;
    }
    if (!combine_has_room(combiner, combine_count(range))) combine_try(grp);
    if (!combine_has_room(combiner, combine_count(range))) return false;
    combine_append(combiner, owner, range, terms);
    return true;
}

static struct combine_entry *combine_first_in(const pinmem_grp *grp, struct pinm_range range) {
    const struct pinm_combiner *combiner = &grp->cluster->combiner;
    bool near = false;
    for (struct pinm_parts parts = pinm_parts_of(grp, range);
         combiner->entries && !near && pinm_parts_next(grp, &parts);) {
        near = pinm_range_overlap(combiner->owners[parts.owner].bounds, range);
    }
    for (size_t i = 0; near && i < combiner->entries; i++) {
        if (pinm_range_overlap(combiner->log->entries[i].range, range)) return &combiner->log->entries[i];
    }
    return NULL;
}

/* Queues for one entry's bytes like any request, without the mutex. Another thread may send the entry meanwhile. A sum
 * into damaged bytes is dropped, for the next sync to report. */
static pinmem_status combine_wait_for(pinmem_grp *grp, struct pinm_range range) {
    struct pinm_cluster *cluster = grp->cluster;
    struct pinm_request request;
    pthread_mutex_unlock(&cluster->mutex);
    pinmem_status status = pinm_request_lock(grp, &request, range, PINM_MODE_ACCUMULATE);
    pthread_mutex_lock(&cluster->mutex);
    uint16_t number = *combine_find(cluster->combiner.log, range);
    struct combine_turn turn = {.entry = number ? &cluster->combiner.log->entries[number - 1] : NULL};
    if (status == PINMEM_ERR_DAMAGED) {
        cluster->combiner.lost = range;
        if (turn.entry) turn.entry->owner = -1;
    } else if (status) {
        return status;
    } else {
        if (turn.entry) combine_send(grp, &turn, 1, &(struct combine_obstacles){.count = 0});
        pinm_request_release(grp, &request);
    }
    combine_compact(grp);
    return PINMEM_OK;
}

pinmem_status pinm_combine_settle(pinmem_grp *grp, struct pinm_range range) {
    pinmem_status status = PINMEM_OK;
    pthread_mutex_lock(&grp->cluster->mutex);
    while (!status && combine_first_in(grp, range)) {
        combine_try(grp);
        const struct combine_entry *stuck = combine_first_in(grp, range);
        if (stuck) status = combine_wait_for(grp, stuck->range);
    }
    pthread_mutex_unlock(&grp->cluster->mutex);
    return status;
}

void pinm_combine_destroy(struct pinm_combiner *combiner) {
    free(combiner->log);
    free(combiner->owners);
    *combiner = (struct pinm_combiner){0};
}
