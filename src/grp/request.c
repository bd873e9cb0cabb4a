#include "src/grp/request.h"

#include <stdlib.h>

#include "src/grp/cluster.h"
#include "src/grp/seat.h"
#include "src/os/error.h"

#define REQUEST_LONGEST_PAUSE_NS UINT64_C(200000)

/* No bytes are there. Those who clear damage on a board lock it, to take turns. */
#define REQUEST_REPAIRS ((struct pinm_range){UINT64_MAX - 1, UINT64_MAX})

struct request_survey {
    bool holding;
    uint64_t last_ticket;
    struct pinm_claim blocker, damage;
    int damage_slot;
};

static void request_note(void *context, const struct pinm_piece *piece, const struct pinm_claim *other, int slot) {
    struct request_survey *survey = context;
    if (other->state == PINM_CLAIM_DAMAGED) {
        survey->damage = *other;
        survey->damage_slot = slot;
        return;
    }
    if (other->ticket > survey->last_ticket) survey->last_ticket = other->ticket;
    if (survey->blocker.state != PINM_CLAIM_HELD && pinm_claim_blocks(other, &piece->claim, survey->holding))
        survey->blocker = *other;
}

static pinmem_status request_look(pinmem_grp *grp, struct pinm_piece *pieces, size_t count,
                                  struct request_survey *survey) {
    *survey = (struct request_survey){.holding = pinm_seat_holding()};
    pinmem_status status = pinm_board_look(grp, pieces, count, request_note, survey);
    return !status && survey->damage.state ? pinm_claim_fail_damaged(&survey->damage) : status;
}

/* For a random part of the time waited so far, which parts two that keep stepping back from each other. */
static void request_pause(const pinmem_grp *grp, uint64_t start) {
    uint64_t now = pinm_clock_ns(), most = (now - start) / 2 + 1;
    uint64_t until = now + (now * UINT64_C(0x9e3779b97f4a7c15) >> 32) %
                               (most < REQUEST_LONGEST_PAUSE_NS ? most : REQUEST_LONGEST_PAUSE_NS);
    do {
        pinm_wait_yield(&grp->patience);
    } while (pinm_clock_ns() < until);
}

static pinmem_status request_wait(pinmem_grp *grp, struct pinm_piece *pieces, size_t count,
                                  struct request_survey *survey) {
    struct pinm_range range = {pieces->claim.range.start, pieces[count - 1].claim.range.end};
    uint64_t start = pinm_clock_ns(), deadline = pinm_wait_deadline(start, grp->patience.timeout_ms);
    uint64_t ticket = survey->last_ticket + 1;
    for (size_t i = 0; i < count; i++) pieces[i].claim.ticket = ticket;
    pinmem_status status = PINMEM_OK;
    while (!status && (survey->blocker.state || pieces->claim.state != PINM_CLAIM_HELD)) {
        if (!survey->blocker.state) {
            pinm_board_post(grp, pieces, count, PINM_CLAIM_HELD, ticket);
        } else if (pinm_clock_ns() >= deadline) {
            status = pinm_claim_fail_timeout(range, &survey->blocker, grp->patience.timeout_ms);
            break;
        } else {
            if (pieces->claim.state == PINM_CLAIM_HELD) pinm_board_post(grp, pieces, count, PINM_CLAIM_WAITING, ticket);
            request_pause(grp, start);
        }
        status = request_look(grp, pieces, count, survey);
    }
    pinm_claim_trace_wait(range, start);
    return status;
}

/* A board that is full will empty, unless it is this thread that fills it. */
static pinmem_status request_place(pinmem_grp *grp, struct pinm_piece *pieces, size_t count) {
    pinmem_status status = pinm_board_place(grp, pieces, count);
    if (!status || pinm_seat_holding()) return status;
    uint64_t start = pinm_clock_ns(), deadline = pinm_wait_deadline(start, grp->patience.timeout_ms);
    while (status && pinm_clock_ns() < deadline && !grp->wire.calls->failure(&grp->wire)) {
        request_pause(grp, start);
        status = pinm_board_place(grp, pieces, count);
    }
    return status;
}

static pinmem_status request_acquire(pinmem_grp *grp, struct pinm_piece *pieces, size_t count) {
    pinmem_status status = request_place(grp, pieces, count);
    if (status) return status;
    pinm_board_post(grp, pieces, count, PINM_CLAIM_HELD, 0);
    struct request_survey survey;
    status = request_look(grp, pieces, count, &survey);
    if (!status && survey.blocker.state) status = request_wait(grp, pieces, count, &survey);
    if (status) pinm_board_post(grp, pieces, count, PINM_CLAIM_FREE, 0);
    return status;
}

pinmem_status pinm_request_lock(pinmem_grp *grp, struct pinm_request *request, struct pinm_range range,
                                enum pinm_claim_mode mode) {
    struct pinm_parts parts = pinm_parts_of(grp, range);
    size_t most = (size_t)(pinm_grp_owner_of(grp, range.end - 1) - parts.owner);
    request->range = range;
    request->pieces = most == 1 ? &request->only : malloc(most * sizeof *request->pieces);
    if (!request->pieces) return PINM_FAIL_METADATA("a lock on several ranks");
    for (request->count = 0; pinm_parts_next(grp, &parts); request->count++) {
        bool near = pinm_cluster_near(grp, parts.owner);
        pinm_board_piece(grp, &request->pieces[request->count], parts.owner, parts.range,
                         near && mode == PINM_MODE_ACCUMULATE ? PINM_MODE_WRITE : mode, !near);
    }
    pinmem_status status = request_acquire(grp, request->pieces, request->count);
    if (status && most > 1) free(request->pieces);
    return status;
}

void pinm_request_release(pinmem_grp *grp, struct pinm_request *request) {
    pinm_board_post(grp, request->pieces, request->count, PINM_CLAIM_FREE, 0);
    if (request->pieces != &request->only) free(request->pieces);
}

/* For bytes of a claim that is about to go. Always in a slot of MPI's, so that any rank can take it down. */
static pinmem_status request_post_damage(pinmem_grp *grp, int owner, const struct pinm_claim *claim) {
    struct pinm_piece damage;
    pinm_board_piece(grp, &damage, owner, claim->range, PINM_MODE_WRITE, true);
    damage.claim.rank = claim->rank;
    pinmem_status status = pinm_board_place(grp, &damage, 1);
    if (status) return status;
    pinm_board_post(grp, &damage, 1, PINM_CLAIM_DAMAGED, 0);
    pinm_board_announce_move(grp, owner);
    return PINMEM_OK;
}

void pinm_request_abandon(pinmem_grp *grp, struct pinm_request *request) {
    for (struct pinm_piece *piece = request->pieces; piece < request->pieces + request->count; piece++) {
        if (piece->wired) {
            pinm_board_post(grp, piece, 1, PINM_CLAIM_DAMAGED, 0);
            piece->placed = false;
        } else if (request_post_damage(grp, piece->owner, &piece->claim)) {
            piece->placed = false; /* with no room for the damage, the bytes stay locked */
        }
    }
    pinm_request_release(grp, request);
}

pinmem_status pinm_request_check_damage(pinmem_grp *grp, struct pinm_range range, bool everywhere) {
    pinmem_status status = PINMEM_OK;
    for (struct pinm_parts parts = pinm_parts_of(grp, range); !status && pinm_parts_next(grp, &parts);) {
        if (!everywhere && !pinm_cluster_near(grp, parts.owner)) continue;
        struct pinm_piece piece;
        struct request_survey survey;
        pinm_board_piece(grp, &piece, parts.owner, parts.range, PINM_MODE_READ, true);
        status = request_look(grp, &piece, 1, &survey);
    }
    return status;
}

bool pinm_request_any_damage(pinmem_grp *grp) {
    struct pinm_piece own;
    struct request_survey survey = {0};
    pinm_board_piece(grp, &own, grp->me, pinm_grp_bytes_of(grp, grp->me), PINM_MODE_READ, false);
    return pinm_board_look(grp, &own, 1, request_note, &survey) || survey.damage.state;
}

/* What stays damaged is posted anew before the old claim goes. */
static pinmem_status request_repair(pinmem_grp *grp, int owner, struct pinm_range range) {
    for (;;) {
        struct pinm_piece piece;
        struct request_survey survey = {0};
        pinm_board_piece(grp, &piece, owner, range, PINM_MODE_READ, true);
        pinmem_status status = pinm_board_look(grp, &piece, 1, request_note, &survey);
        if (status || !survey.damage.state) return status;
        struct pinm_claim rest[2];
        for (int count = pinm_claim_cut(&survey.damage, range, rest); count--;) {
            if ((status = request_post_damage(grp, owner, &rest[count]))) return status;
        }
        pinm_board_adopt(&piece, owner, &survey.damage, survey.damage_slot);
        pinm_board_post(grp, &piece, 1, PINM_CLAIM_FREE, 0);
    }
}

pinmem_status pinm_request_clear_damage(pinmem_grp *grp, struct pinm_range range) {
    pinmem_status status = PINMEM_OK;
    for (struct pinm_parts parts = pinm_parts_of(grp, range); !status && pinm_parts_next(grp, &parts);) {
        struct pinm_piece turn;
        pinm_board_piece(grp, &turn, parts.owner, REQUEST_REPAIRS, PINM_MODE_WRITE,
                         !pinm_cluster_near(grp, parts.owner));
        if ((status = request_acquire(grp, &turn, 1))) break;
        status = request_repair(grp, parts.owner, parts.range);
        pinm_board_post(grp, &turn, 1, PINM_CLAIM_FREE, 0);
    }
    return status;
}
