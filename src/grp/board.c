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

enum { BOARD_TIERS = 4, BOARD_FRONT_SLOTS = 16 };

struct board_slot {
    uint64_t word; /* from the top: 32 bits of rank, 8 of mode and state, and 24 that count who is trying to take it */
    uint64_t start, end, ticket;
};

/* The slots come in tiers of growing size, so that a reader need only go as far as they are in use. */
struct board_front {
    uint64_t posted[2 * BOARD_TIERS]; /* by the CPU and then by MPI, in each tier past the first */
    uint64_t moves;                   /* of damage to another slot; MPI's */
    uint64_t alarms;                  /* a leader's are its node's; MPI's */
    uint64_t counters[2];             /* rank 0's are the group's */
    uint64_t padding[4];
    struct board_slot slots[BOARD_FRONT_SLOTS];
};

static const int board_tier_ends[BOARD_TIERS] = {BOARD_FRONT_SLOTS, 128, 1024, BOARD_SLOTS};
static const uint64_t board_one = 1, board_minus_one = UINT64_MAX;

static size_t board_slot_offset(int slot) {
    return offsetof(struct board_front, slots) + (size_t)slot * sizeof(struct board_slot);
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

static void board_add(pinmem_grp *grp, const struct pinm_piece *piece, size_t offset, const uint64_t *term) {
    if (piece->wired) {
        grp->wire.calls->add_word(&grp->wire, board_far(grp, piece->owner, offset), term);
    } else {
        __atomic_fetch_add(board_near(grp, piece->owner, offset), *term, __ATOMIC_SEQ_CST);
    }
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
    piece->placed = false;
}

void pinm_board_adopt(struct pinm_piece *piece, int owner, const struct pinm_claim *claim, int slot) {
    *piece = (struct pinm_piece){
        .claim = *claim, .owner = owner, .wired = true, .slot = slot, .placed = true, .posted = board_word(claim)};
}

/* A rank's first choice is always the same slot, whose cache line it may still have. */
static int board_choose_slot(const pinmem_grp *grp, bool wired, unsigned tries) {
    static PINM_THREAD_LOCAL uint64_t draws;
    uint64_t hash = (uint64_t)grp->me;
    if (tries)
        hash = (hash + (uintptr_t)&draws + ++draws * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9) >> 32;
    unsigned tier = tries / BOARD_TRIES_EACH_TIER;
    int end = board_tier_ends[tier < BOARD_TIERS ? tier : BOARD_TIERS - 1];
    return (int)(hash % (uint64_t)(end / 2)) * 2 + wired;
}

/* Whoever raises a slot's word from 0 has it. */
static bool board_take_slot(pinmem_grp *grp, struct pinm_piece *piece) {
    for (unsigned tries = 0; tries < BOARD_MOST_TRIES; tries++) {
        piece->slot = board_choose_slot(grp, piece->wired, tries);
        size_t offset = board_slot_offset(piece->slot);
        uint64_t old = piece->wired ? grp->wire.calls->fetch_add(&grp->wire, board_far(grp, piece->owner, offset), 1)
                                    : __atomic_fetch_add(board_near(grp, piece->owner, offset), 1, __ATOMIC_SEQ_CST);
        if (!old) return true;
        board_add(grp, piece, offset, &board_minus_one);
    }
    return false;
}

pinmem_status pinm_board_place(pinmem_grp *grp, struct pinm_piece *pieces, size_t count) {
    for (struct pinm_piece *piece = pieces; piece < pieces + count; piece++) {
        piece->posted = 1;
        piece->placed = board_take_slot(grp, piece);
        if (piece->placed) continue;
        pinm_board_post(grp, pieces, count, PINM_CLAIM_FREE, 0);
        return PINM_FAIL(PINMEM_ERR_LIMIT,
                         "about %d ranges of rank %d are locked already, which is the most; release some",
                         BOARD_SLOTS / 2, piece->owner);
    }
    return PINMEM_OK;
}

static void board_count_in_tier(pinmem_grp *grp, const struct pinm_piece *piece, const uint64_t *term) {
    size_t tier = 0;
    while (piece->slot >= board_tier_ends[tier]) tier++;
    if (tier) board_add(grp, piece, (piece->wired * (size_t)BOARD_TIERS + tier) * sizeof(uint64_t), term);
}

static void board_write_fields(pinmem_grp *grp, struct pinm_piece *piece, uint64_t ticket) {
    size_t offset = board_slot_offset(piece->slot) + offsetof(struct board_slot, start);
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
        board_add(grp, piece, board_slot_offset(piece->slot), &piece->term);
    }
    for (struct pinm_piece *piece = pieces; piece < pieces + count; piece++) {
        if (piece->wired) board_flush(grp, piece->owner);
    }
}

void pinm_board_announce_move(pinmem_grp *grp, int owner) {
    grp->wire.calls->add_word(&grp->wire, board_far(grp, owner, offsetof(struct board_front, moves)), &board_one);
    board_flush(grp, owner);
}

void pinm_board_raise_alarm(pinmem_grp *grp) {
    for (int rank = 0; rank < grp->n; rank++) {
        if (grp->cluster->ranks[rank].leader != rank) continue;
        grp->wire.calls->add_word(&grp->wire, board_far(grp, rank, offsetof(struct board_front, alarms)), &board_one);
        board_flush(grp, rank);
    }
}

uint64_t pinm_board_alarms(const pinmem_grp *grp) {
    return __atomic_load_n(board_near(grp, grp->cluster->ranks[grp->me].leader, offsetof(struct board_front, alarms)),
                           __ATOMIC_SEQ_CST);
}

static int board_slots_in_use(const uint64_t *posted) {
    int tier = BOARD_TIERS - 1;
    while (tier && !(__atomic_load_n(&posted[tier], __ATOMIC_SEQ_CST) |
                     __atomic_load_n(&posted[BOARD_TIERS + tier], __ATOMIC_SEQ_CST)))
        tier--;
    return board_tier_ends[tier];
}

static void board_visit(const struct pinm_piece *piece, const struct board_slot *slots, int count,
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
        if (!pinm_range_overlap(other.range, piece->claim.range)) continue;
        /* If the damage has been cleared meanwhile, the range may be that of the slot's next claim. */
        if (other.state == PINM_CLAIM_DAMAGED &&
            (uint8_t)(__atomic_load_n(&slots[slot].word, __ATOMIC_SEQ_CST) >> BOARD_KIND_SHIFT) != kind)
            continue;
        visit(context, piece, &other, slot);
    }
}

static void board_visit_near(const pinmem_grp *grp, const struct pinm_piece *piece, pinm_board_visitor *visit,
                             void *context) {
    const uint64_t *moves = board_near(grp, piece->owner, offsetof(struct board_front, moves));
    uint64_t before;
    do {
        before = __atomic_load_n(moves, __ATOMIC_SEQ_CST);
        board_visit(piece, (const struct board_slot *)board_near(grp, piece->owner, board_slot_offset(0)),
                    board_slots_in_use(board_near(grp, piece->owner, 0)), visit, context);
    } while (__atomic_load_n(moves, __ATOMIC_SEQ_CST) != before);
}

static pinmem_status board_fetch(pinmem_grp *grp, int owner, size_t offset, void *to, size_t bytes) {
    grp->wire.calls->fetch(&grp->wire, board_far(grp, owner, offset), to, bytes);
    return pinm_vote_wire_status(&grp->wire);
}

static pinmem_status board_visit_copy(pinmem_grp *grp, const struct pinm_piece *piece, int count,
                                      pinm_board_visitor *visit, void *context) {
    struct board_slot *slots = malloc((size_t)count * sizeof *slots);
    if (!slots) return PINM_FAIL_METADATA("a copy of another rank's locks");
    pinmem_status status = board_fetch(grp, piece->owner, board_slot_offset(0), slots, (size_t)count * sizeof *slots);
    if (!status) board_visit(piece, slots, count, visit, context);
    free(slots);
    return status;
}

static pinmem_status board_visit_far(pinmem_grp *grp, const struct pinm_piece *piece, pinm_board_visitor *visit,
                                     void *context) {
    struct board_front front;
    pinmem_status status = board_fetch(grp, piece->owner, 0, &front, sizeof front);
    if (status) return status;
    if (!front.moves && board_slots_in_use(front.posted) == BOARD_FRONT_SLOTS) {
        board_visit(piece, front.slots, BOARD_FRONT_SLOTS, visit, context);
        return PINMEM_OK;
    }
    uint64_t before;
    do {
        before = front.moves;
        status = board_visit_copy(grp, piece, board_slots_in_use(front.posted), visit, context);
        if (!status) status = board_fetch(grp, piece->owner, 0, &front, offsetof(struct board_front, counters));
    } while (!status && front.moves != before);
    return status;
}

pinmem_status pinm_board_look(pinmem_grp *grp, struct pinm_piece *pieces, size_t count, pinm_board_visitor *visit,
                              void *context) {
    pinmem_status status = PINMEM_OK;
    for (const struct pinm_piece *piece = pieces; !status && piece < pieces + count; piece++) {
        if (pinm_cluster_near(grp, piece->owner)) {
            board_visit_near(grp, piece, visit, context);
        } else {
            status = board_visit_far(grp, piece, visit, context);
        }
    }
    return status;
}

void pinm_board_wipe(pinmem_grp *grp) {
    memset(board_near(grp, grp->me, 0), 0, offsetof(struct board_front, counters));
    memset(board_near(grp, grp->me, board_slot_offset(0)), 0, BOARD_SLOTS * sizeof(struct board_slot));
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
    return offsetof(struct board_front, counters) + side * sizeof(uint64_t);
}

pinmem_status pinm_board_count(pinmem_grp *grp, uint64_t *ticket) {
    *ticket = grp->wire.calls->fetch_add(&grp->wire, board_far(grp, 0, board_counter_offset(grp->counter_side)), 1);
    return pinm_vote_wire_status(&grp->wire);
}

void pinm_board_zero_counter(pinmem_grp *grp, bool side) {
    *board_near(grp, 0, board_counter_offset(side)) = 0;
    grp->wire.calls->sync(&grp->wire, grp->cluster->boards);
}
