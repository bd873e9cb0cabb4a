/* Where a group on several nodes posts its claims. Each rank has a board for the claims on its bytes, which its node
 * reaches with the CPU and the other nodes by RMA, so the rank itself takes no part.
 *
 * A CPU's atomics and MPI's do not exclude each other, so no word is changed by both: even slots belong to the CPU and
 * odd ones to MPI. Everyone may read them all. A slot that is being written may read as anything but DAMAGED, while one
 * whose posting has returned reads true until its next. */
#ifndef PINM_GRP_BOARD_H
#define PINM_GRP_BOARD_H

#include "src/grp/group.h"

/* The part of a claim that is on one owner's board. */
struct pinm_piece {
    struct pinm_claim claim;
    int owner;
    bool wired; /* it goes through MPI */

    bool placed;
    int slot;
    uint64_t posted;          /* what it has added to the slot's word */
    uint64_t term, fields[3]; /* MPI reads these until the flush */
};

size_t pinm_board_bytes(void);

/* `wired` must be true unless the owner is on this node. */
void pinm_board_piece(const pinmem_grp *grp, struct pinm_piece *piece, int owner, struct pinm_range range,
                      enum pinm_claim_mode mode, bool wired);

/* Gives each piece a slot. After a failure, which is LIMIT if a board is full, none has one. */
pinmem_status pinm_board_place(pinmem_grp *grp, struct pinm_piece *pieces, size_t count);

/* Returns once everyone can see the new state. FREE gives the slots up. */
void pinm_board_post(pinmem_grp *grp, struct pinm_piece *pieces, size_t count, enum pinm_claim_state state,
                     uint64_t ticket);

/* Visits the other claims that overlap each piece, which need not have a slot, perhaps more than once. */
typedef void pinm_board_visitor(void *context, const struct pinm_piece *piece, const struct pinm_claim *other,
                                int slot);
pinmem_status pinm_board_look(pinmem_grp *grp, struct pinm_piece *pieces, size_t count, pinm_board_visitor *visit,
                              void *context);

/* Call it between posting damage anew and freeing the claim that covered those bytes, or a look could pass the new slot
 * too early and the old one too late. */
void pinm_board_announce_move(pinmem_grp *grp, int owner);

/* Tells every node that there is new damage. The second gives how often this node has been told. */
void pinm_board_raise_alarm(pinmem_grp *grp);
uint64_t pinm_board_alarms(const pinmem_grp *grp);

/* Makes a piece of the claim that a look found in a slot of MPI's, so that it can be freed. */
void pinm_board_adopt(struct pinm_piece *piece, int owner, const struct pinm_claim *claim, int slot);

/* Empties this rank's board, while nobody uses it. */
void pinm_board_wipe(pinmem_grp *grp);

/* The claims on this rank's bytes. */
pinmem_status pinm_board_print(pinmem_grp *grp, FILE *out);

pinmem_status pinm_board_count(pinmem_grp *grp, uint64_t *ticket);
void pinm_board_zero_counter(pinmem_grp *grp, bool side);

#endif
