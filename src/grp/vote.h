/* Collectives over a wire that fail on every rank or on none. */
#ifndef PINM_GRP_VOTE_H
#define PINM_GRP_VOTE_H

#include "src/grp/barrier.h"
#include "src/grp/wire.h"

struct pinm_vote {
    enum pinm_collective call;
    pinmem_status status;
    bool flag; /* becomes whether any rank raised it */
    uint64_t value;
    uint64_t *values; /* gets each rank's value, if the ranks give it */

    /* For a vote that may time out. All ranks give `abandoned` or none does, but their timeouts may differ. */
    struct pinm_ballot **abandoned;
    unsigned timeout_ms;
};

/* Gives every rank the failure and the message of the first rank whose status is one. A rank on which MPI has
 * failed fails every vote but a close. */
pinmem_status pinm_vote(struct pinm_wire *wire, struct pinm_vote *vote);

/* BACKEND if MPI has failed. */
pinmem_status pinm_vote_wire_status(const struct pinm_wire *wire);

#endif
