/* The CPU's accesses are sequentially consistent, and MPI's are followed by a flush. So of two ranks that each post and
 * then look, at least one sees the other. */
#include "src/grp/board.h"

#include <stdlib.h>
#include <string.h>

#include "src/grp/cluster.h"
#include "src/os/error.h"
#include "src/os/thread_exit.h"

enum {
    BOARD_SLOTS = 8192,
    BOARD_TRIES_EACH_TIER = 3,
    BOARD_MOST_TRIES = 256,
    BOARD_KIND_SHIFT = 24,
    BOARD_PAGE = 65536
};

static const int board_tier_ends[PINM_BOARD_TIERS] = {PINM_BOARD_FRONT_SLOTS, 128, 1024, BOARD_SLOTS};
static const uint64_t board_one = 1, board_minus_one = UINT64_MAX;

static size_t board_slot_offset(int slot) {
    return offsetof(struct pinm_board_front, slots) + (size_t)slot * sizeof(struct pinm_board_slot);
}

size_t pinm_board_bytes(void) {
    return (board_slot_offset(BOARD_SLOTS) + BOARD_PAGE - 1) / BOARD_PAGE * BOARD_PAGE;
}

static uint64_t *board_near(const pinmem_grp *grp, int owner, size_t offset) {
    return (uint64_t *)(grp->node.annex + (size_t)grp->cluster->ranks[owner].local_rank * pinm_board_bytes() + offset);
}

static struct pinm_wire_place board_far(const pinmem_grp *grp, int owner, size_t offset) {
    return (struct pinm_wire_place){grp->cluster->boards, owner, offset};
}

static void board_flush(pinmem_grp *grp, int owner) {
    grp->wire.calls->flush(&grp->wire, grp->cluster->boards, owner);
}

static void board_await(pinmem_grp *grp, int owner) {
    grp->wire.calls->await(&grp->wire, grp->cluster->boards, owner);
}

static void board_add(pinmem_grp *grp, const struct pinm_piece *piece, size_t offset, const uint64_t *term,
                      uint64_t *old) {
    if (piece->wired) {
        grp->wire.calls->add_word(&grp->wire, board_far(grp, piece->owner, offset), term, old);
        return;
    }
    uint64_t before = __atomic_fetch_add(board_near(grp, piece->owner, offset), *term, __ATOMIC_SEQ_CST);
    if (old) *old = before;
}

static uint64_t board_word(const struct pinm_claim *claim) {
    return (uint64_t)claim->rank << 32 | (uint64_t)(claim->mode << 2 | claim->state) << BOARD_KIND_SHIFT | 1;
}

void pinm_board_piece(const pinmem_grp *grp, struct pinm_piece *piece, int owner, struct pinm_range range,
                      enum pinm_claim_mode mode, bool wired) {
    piece->claim =
        (struct pinm_claim){.range = range, .ticket = PINM_TICKET_NONE, .rank = grp->me, .mode = (uint8_t)mode};
    piece->owner = owner;
    piece->wired = wired;
    piece->slot = -1;
    piece->placed = false;
}

void pinm_board_adopt(struct pinm_piece *piece, int owner, const struct pinm_claim *claim, int slot) {
    *piece = (struct pinm_piece){
        .claim = *claim, .owner = owner, .wired = true, .slot = slot, .placed = true, .posted = board_word(claim)};
}

/* A rank's first choice is always the same slot, whose cache line it may still have. */
static int board_choose_slot(const pinmem_grp *grp, const struct pinm_piece *piece) {
    static PINM_THREAD_LOCAL uint64_t draws;
    uint64_t hash = (uint64_t)grp->me;
    if (piece->tries)
        hash = (hash + (uintptr_t)&draws + ++draws * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9) >> 32;
    unsigned tier = piece->tries / BOARD_TRIES_EACH_TIER;
    int end = board_tier_ends[tier < PINM_BOARD_TIERS ? tier : PINM_BOARD_TIERS - 1];
    return (int)(hash % (uint64_t)(end / 2)) * 2 + piece->wired;
}

/* Whoever raises a slot's word from 0 has it. */
pinmem_status pinm_board_place(pinmem_grp *grp, struct pinm_piece *pieces, size_t count) {
    struct pinm_piece *end = pieces + count, *left = pieces;
    for (unsigned tries = 0; left && tries < BOARD_MOST_TRIES; tries++) {
        for (struct pinm_piece *piece = pieces; piece < end; piece++) {
            if (piece->placed) continue;
            piece->tries = tries;
            piece->slot = board_choose_slot(grp, piece);
            piece->old = 0;
            board_add(grp, piece, board_slot_offset(piece->slot), &board_one, &piece->old);
        }
        left = NULL;
        for (struct pinm_piece *piece = pieces; piece < end; piece++) {
            if (piece->placed) continue;
            if (piece->wired) board_await(grp, piece->owner);
            piece->posted = piece->placed = !piece->old;
            if (piece->placed) continue;
            board_add(grp, piece, board_slot_offset(piece->slot), &board_minus_one, NULL);
            left = piece;
        }
    }
    if (!left) return PINMEM_OK;
    pinm_board_post(grp, pieces, count, PINM_CLAIM_FREE, 0);
    return PINM_FAIL(PINMEM_ERR_LIMIT, "about %d ranges of rank %d are locked already, which is the most; release some",
                     BOARD_SLOTS / 2, left->owner);
}

static void board_count_in_tier(pinmem_grp *grp, const struct pinm_piece *piece, const uint64_t *term) {
    size_t tier = 0;
    while (piece->slot >= board_tier_ends[tier]) tier++;
    if (tier) board_add(grp, piece, (piece->wired * (size_t)PINM_BOARD_TIERS + tier) * sizeof(uint64_t), term, NULL);
}

static void board_write_fields(pinmem_grp *grp, struct pinm_piece *piece, uint64_t ticket) {
    size_t offset = board_slot_offset(piece->slot) + offsetof(struct pinm_board_slot, start);
    piece->fields[0] = piece->claim.range.start;
    piece->fields[1] = piece->claim.range.end;
    piece->fields[2] = ticket;
    if (piece->wired) {
        grp->wire.calls->put(&grp->wire, board_far(grp, piece->owner, offset), piece->fields, sizeof piece->fields);
        if (piece->claim.state == PINM_CLAIM_DAMAGED) board_flush(grp, piece->owner);
        return;
    }
    /* Releases, so that whoever reads a part of this claim also sees what was done under the slot's last. */
    for (int i = 0; i < 3; i++)
        __atomic_store_n(board_near(grp, piece->owner, offset) + i, piece->fields[i], __ATOMIC_RELEASE);
}

void pinm_board_post(pinmem_grp *grp, struct pinm_piece *pieces, size_t count, enum pinm_claim_state state,
                     uint64_t ticket) {
    for (struct pinm_piece *piece = pieces; piece < pieces + count; piece++) {
        if (!piece->placed) continue;
        bool was_free = piece->claim.state == PINM_CLAIM_FREE, frees = state == PINM_CLAIM_FREE;
        piece->claim.state = (uint8_t)state;
        if (!frees && (was_free || ticket != piece->fields[2])) board_write_fields(grp, piece, ticket);
        if (was_free != frees) board_count_in_tier(grp, piece, frees ? &board_minus_one : &board_one);
        piece->term = (frees ? 0 : board_word(&piece->claim)) - piece->posted;
        piece->posted += piece->term;
        piece->placed = !frees;
        board_add(grp, piece, board_slot_offset(piece->slot), &piece->term, NULL);
    }
    for (struct pinm_piece *piece = pieces; piece < pieces + count; piece++) {
        if (piece->wired) board_flush(grp, piece->owner);
    }
}

static int board_slots_in_use(const uint64_t *posted) {
    int tier = PINM_BOARD_TIERS - 1;
    while (tier && !(__atomic_load_n(&posted[tier], __ATOMIC_SEQ_CST) |
                     __atomic_load_n(&posted[PINM_BOARD_TIERS + tier], __ATOMIC_SEQ_CST)))
        tier--;
    return board_tier_ends[tier];
}

static void board_visit(const struct pinm_piece *piece, const struct pinm_board_slot *slots, int count,
                        pinm_board_visitor *visit, void *context) {
    for (int slot = 0; slot < count; slot++) {
        uint64_t word = __atomic_load_n(&slots[slot].word, __ATOMIC_SEQ_CST);
        uint8_t kind = (uint8_t)(word >> BOARD_KIND_SHIFT);
        if (!(kind & 3) || (piece->placed && slot == piece->slot)) continue;
        struct pinm_claim other = {.range = {__atomic_load_n(&slots[slot].start, __ATOMIC_SEQ_CST),
                                             __atomic_load_n(&slots[slot].end, __ATOMIC_SEQ_CST)},
                                   .ticket = __atomic_load_n(&slots[slot].ticket, __ATOMIC_SEQ_CST),
                                   .rank = (int32_t)(word >> 32),
                                   .mode = kind >> 2,
                                   .state = kind & 3};
        if (pinm_range_overlap(other.range, piece->claim.range)) visit(context, piece, &other, slot);
    }
}

static pinmem_status board_visit_far(pinmem_grp *grp, struct pinm_piece *piece, pinm_board_visitor *visit,
                                     void *context) {
    board_await(grp, piece->owner);
    int count = board_slots_in_use((const uint64_t *)&piece->front);
    struct pinm_board_slot *all = NULL;
    if (count > PINM_BOARD_FRONT_SLOTS && !grp->wire.calls->failure(&grp->wire)) {
        if (!(all = malloc((size_t)count * sizeof *all))) return PINM_FAIL_METADATA("a copy of another rank's locks");
        grp->wire.calls->get(&grp->wire, board_far(grp, piece->owner, board_slot_offset(0)), all,
                             (size_t)count * sizeof *all);
        board_await(grp, piece->owner);
    }
    pinmem_status status = pinm_vote_wire_status(&grp->wire);
    if (!status) board_visit(piece, all ? all : piece->front.slots, count, visit, context);
    free(all);
    return status;
}

pinmem_status pinm_board_look(pinmem_grp *grp, struct pinm_piece *pieces, size_t count, pinm_board_visitor *visit,
                              void *context) {
    for (struct pinm_piece *piece = pieces; piece < pieces + count; piece++) {
        if (pinm_cluster_near(grp, piece->owner)) continue;
        grp->wire.calls->get(&grp->wire, board_far(grp, piece->owner, 0), &piece->front, sizeof piece->front);
    }
    pinmem_status status = PINMEM_OK;
    for (struct pinm_piece *piece = pieces; piece < pieces + count; piece++) {
        if (pinm_cluster_near(grp, piece->owner)) {
            board_visit(piece, (const struct pinm_board_slot *)board_near(grp, piece->owner, board_slot_offset(0)),
                        board_slots_in_use(board_near(grp, piece->owner, 0)), visit, context);
        } else {
            pinmem_status each = board_visit_far(grp, piece, visit, context);
            if (each) status = each;
        }
    }
    return status;
}

void pinm_board_wipe(pinmem_grp *grp) {
    memset(board_near(grp, grp->me, 0), 0, offsetof(struct pinm_board_front, counters));
    memset(board_near(grp, grp->me, board_slot_offset(0)), 0, BOARD_SLOTS * sizeof(struct pinm_board_slot));
    grp->wire.calls->sync(&grp->wire, grp->cluster->boards);
}

static void board_print_one(void *out, const struct pinm_piece *piece, const struct pinm_claim *claim, int slot) {
    (void)piece;
    (void)slot;
    pinm_claim_print(claim, out);
}

pinmem_status pinm_board_print(pinmem_grp *grp, FILE *out) {
    struct pinm_piece own;
    pinm_board_piece(grp, &own, grp->me, pinm_grp_bytes_of(grp, grp->me), PINM_MODE_READ, false);
    return pinm_board_look(grp, &own, 1, board_print_one, out);
}

static size_t board_counter_offset(bool side) {
    return offsetof(struct pinm_board_front, counters) + side * sizeof(uint64_t);
}

pinmem_status pinm_board_count(pinmem_grp *grp, uint64_t *ticket) {
    grp->wire.calls->add_word(&grp->wire, board_far(grp, 0, board_counter_offset(grp->counter_side)), &board_one,
                              ticket);
    board_await(grp, 0);
    return pinm_vote_wire_status(&grp->wire);
}

void pinm_board_zero_counter(pinmem_grp *grp, bool side) {
    *board_near(grp, 0, board_counter_offset(side)) = 0;
    grp->wire.calls->sync(&grp->wire, grp->cluster->boards);
}
