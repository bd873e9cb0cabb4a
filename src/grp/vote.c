/* MPI cannot call a collective off. So a vote that may time out has two rounds: a rank that tires of the first says so
 * in the second and leaves both running, and the latecomer learns of it there. */
#include "src/grp/vote.h"

#include <stdlib.h>

#include "src/os/error.h"
#include "src/os/trace.h"

enum { VOTE_FAILURE, VOTE_CALL, VOTE_MINUS_CALL, VOTE_TIRED, VOTE_FLAG, VOTE_WORDS };

struct pinm_ballot {
    int64_t arrival, words[VOTE_WORDS];
    struct pinm_wire_request first, second;
    struct pinm_ballot *next;
};

pinmem_status pinm_vote_wire_status(const struct pinm_wire *wire) {
    const char *failure = wire->calls->failure(wire);
    return failure ? PINM_FAIL(PINMEM_ERR_BACKEND, "%s; the group cannot go on", failure) : PINMEM_OK;
}

static bool vote_await(struct pinm_wire *wire, struct pinm_wire_request *request, uint64_t deadline) {
    while (!wire->calls->test(wire, request)) {
        if (deadline != PINM_WAIT_FOREVER && pinm_clock_ns() >= deadline) return false;
        sched_yield();
    }
    return true;
}

/* Every rank has been through them once a later vote is complete. */
static void vote_collect_abandoned(struct pinm_wire *wire, struct pinm_ballot **abandoned) {
    for (struct pinm_ballot *ballot; (ballot = *abandoned); free(ballot)) {
        *abandoned = ballot->next;
        vote_await(wire, &ballot->first, PINM_WAIT_FOREVER);
        vote_await(wire, &ballot->second, PINM_WAIT_FOREVER);
    }
}

/* Returns false if this rank has given up. */
static bool vote_cast(struct pinm_wire *wire, const struct pinm_vote *vote, struct pinm_ballot *result) {
    struct pinm_ballot *lasting = vote->abandoned && vote->timeout_ms ? malloc(sizeof *lasting) : NULL;
    struct pinm_ballot *ballot = lasting ? lasting : result;
    *ballot = (struct pinm_ballot){
        .words = {[VOTE_FAILURE] = vote->status ? (int64_t)(wire->size - wire->rank) << 8 | vote->status : 0,
                  [VOTE_CALL] = vote->call,
                  [VOTE_MINUS_CALL] = -(int64_t)vote->call,
                  [VOTE_FLAG] = vote->flag}};
    bool tired = false;
    if (vote->abandoned) {
        wire->calls->maximum(wire, &ballot->arrival, 1, &ballot->first);
        tired = !vote_await(wire, &ballot->first, pinm_wait_deadline(pinm_clock_ns(), lasting ? vote->timeout_ms : 0));
    }
    ballot->words[VOTE_TIRED] = tired;
    wire->calls->maximum(wire, ballot->words, VOTE_WORDS, &ballot->second);
    if (lasting && tired) {
        lasting->next = *vote->abandoned;
        *vote->abandoned = lasting;
        return false;
    }
    vote_await(wire, &ballot->second, PINM_WAIT_FOREVER);
    if (lasting) *result = *lasting;
    free(lasting);
    if (vote->abandoned) vote_collect_abandoned(wire, vote->abandoned);
    return true;
}

pinmem_status pinm_vote(struct pinm_wire *wire, struct pinm_vote *vote) {
    uint64_t start = pinm_trace_on() ? pinm_clock_ns() : 0;
    if (!vote->status && vote->call != PINM_CALL_CLOSE) vote->status = pinm_vote_wire_status(wire);
    struct pinm_ballot ballot;
    bool cast = vote_cast(wire, vote, &ballot);
    if (start) pinm_trace_slice("group", "wait for the ranks", start, NULL, 0);
    if (cast && ballot.second.failed) return pinm_vote_wire_status(wire);
    if (!cast || ballot.words[VOTE_TIRED]) {
        return PINM_FAIL(PINMEM_ERR_TIMEOUT,
                         "%s timed out: a rank came too late; see that every rank calls it, or raise wait_timeout_ms",
                         pinm_collective_name(vote->call));
    }
    if (ballot.words[VOTE_CALL] != -ballot.words[VOTE_MINUS_CALL]) return pinm_barrier_fail_mismatch(vote->call);
    vote->flag = ballot.words[VOTE_FLAG];
    if (ballot.words[VOTE_FAILURE]) {
        int root = wire->size - (int)(ballot.words[VOTE_FAILURE] >> 8);
        char message[PINM_GRP_MESSAGE_BYTES] = "";
        if (root == wire->rank) (void)snprintf(message, sizeof message, "%s", pinmem_last_error());
        wire->calls->broadcast(wire, message, sizeof message, root, &ballot.first);
        vote_await(wire, &ballot.first, PINM_WAIT_FOREVER);
        return PINM_FAIL((pinmem_status)(ballot.words[VOTE_FAILURE] & 0xff), "on rank %d: %s", root, message);
    }
    if (vote->values) {
        vote->values[wire->rank] = vote->value;
        wire->calls->gather(wire, vote->values, &ballot.first);
        vote_await(wire, &ballot.first, PINM_WAIT_FOREVER);
        if (ballot.first.failed) return pinm_vote_wire_status(wire);
    }
    return PINMEM_OK;
}
