/* The control block that the ranks of one node share: who is there, the barrier, the counter and the locks.
 *
 * Any rank may be killed between any two instructions. So every change here is either one atomic store, or is made
 * under a robust mutex in such an order that the next holder can finish it. */
#ifndef PINM_GRP_CONTROL_H
#define PINM_GRP_CONTROL_H

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>

#include <pinmem/status.h>

#include "src/grp/claim.h"

enum {
    PINM_GRP_MAX_RANKS = 1024,   /* on one node */
    PINM_GRP_CLAIMS_EACH = 1024, /* the table has room for this many claims for every seat */
    PINM_GRP_QUICK_CLAIMS = 4,
    PINM_GRP_CELL_SHIFT = 12,
    PINM_GRP_ROW_CELLS = 4,
    PINM_GRP_ROW_LATCHES = PINM_GRP_ROW_CELLS + 1, /* a narrow one for each cell, then the wide one */
    PINM_GRP_ROW_SHIFT = 14,
    PINM_GRP_ROWS = 1021, /* a prime, so that ranks in step at a power-of-two stride do not meet */
    PINM_GRP_LATCHES = PINM_GRP_ROWS * PINM_GRP_ROW_LATCHES,
    PINM_GRP_MARKS = 4093,
    PINM_GRP_MARK_SHIFT = 16,
    PINM_GRP_MESSAGE_BYTES = 436,
    PINM_GRP_LINE = 64
};

/* One rank's part in a collective. */
struct pinm_grp_vote {
    uint64_t value;
    pinmem_status status;
    char message[PINM_GRP_MESSAGE_BYTES];
};

struct pinm_grp_member {
    alignas(PINM_GRP_LINE) _Atomic uint32_t rounds; /* how many barriers it has entered */
    _Atomic int32_t pid;                            /* 0 until it has joined */
    struct pinm_grp_vote votes[2];                  /* by the barrier's parity */
};

/* A claim that is held through latches alone. Only its thread writes it. */
enum { PINM_QUICK_IDLE = 0, PINM_QUICK_READING, PINM_QUICK_WANTS_WRITE, PINM_QUICK_WRITING };
struct pinm_grp_quick {
    _Atomic uint64_t start, end;
    _Atomic uint32_t state;
};

/* A thread's place in the group. */
struct pinm_grp_seat {
    alignas(2 * PINM_GRP_LINE) struct pinm_grp_quick quick[PINM_GRP_QUICK_CLAIMS];
    _Atomic int32_t rank;
    _Atomic uint32_t bell, asleep;                /* the futex that it sleeps on, and whether it does */
    alignas(PINM_GRP_LINE) pthread_mutex_t alive; /* robust, and held by the thread until it leaves */
    bool occupied;                                /* it has not been emptied since a thread last took it */
    uint32_t waits_at;                            /* 1 + the index of its waiting claim, or 0 */
    bool holding;                                 /* whether that claim passes the queue */
    uint32_t search_next;                         /* the list of seats that a search for a cycle has reached */
    uint64_t searched;                            /* the last such search */
};

struct pinm_grp_latch {
    alignas(PINM_GRP_LINE) _Atomic uint32_t holder; /* 1 + the number of a quick claim, or 0 */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps what different ranks write on different lines */
struct pinm_grp_control {
    alignas(PINM_GRP_LINE) _Atomic uint64_t barrier;
    _Atomic uint32_t barrier_bell, barrier_sleepers;
    alignas(2 * PINM_GRP_LINE) _Atomic uint64_t broken_by; /* why the group has ended, or 0 */
    _Atomic uint64_t roll_called_ns;
    alignas(2 * PINM_GRP_LINE) _Atomic uint64_t counters[2];

    alignas(2 * PINM_GRP_LINE) pthread_mutex_t table_mutex; /* robust; guards the claims and what follows */
    uint64_t tickets, searches;
    uint64_t table_epoch;     /* which of the group's memories the claims are about */
    uint32_t claims_used;     /* no claim from here on is in use */
    uint32_t claims_reserved; /* those below are backed by memory */
    alignas(2 * PINM_GRP_LINE) _Atomic uint32_t seats_used;
    _Atomic uint32_t waiters;
    alignas(2 *
            PINM_GRP_LINE) _Atomic uint32_t marks[PINM_GRP_MARKS]; /* how many claims of the table touch each 64 KiB */
    struct pinm_grp_latch latches[PINM_GRP_LATCHES];
};

/* One rank's view of its node. The control block is followed by the members, seats, annex and claims. */
struct pinm_grp_node {
    struct pinm_grp_control *control;
    struct pinm_grp_member *members;
    struct pinm_grp_seat *seats;
    char *annex; /* for the transport between nodes */
    struct pinm_claim *claims;
    size_t annex_bytes, mapped_bytes;
    uint32_t seat_count;
    const struct pinm_patience *patience;
    int rank, size;
    int control_fd, data_fd;
    uint32_t rounds; /* of the barrier, which this rank has entered */
    bool parity;     /* flips with each round that succeeds */
    bool crowded;    /* there are more ranks than CPUs */
};

/* Makes the two files of a node whose rank, size and annex_bytes are set, and maps the control block. */
pinmem_status pinm_control_create(struct pinm_grp_node *node);

/* Maps the control block of files that another rank made. */
pinmem_status pinm_control_map(struct pinm_grp_node *node);

/* Each does nothing the second time. Closing the files ends the rank's presence. */
void pinm_control_close(struct pinm_grp_node *node);
void pinm_control_unmap(struct pinm_grp_node *node);

/* Makes this rank present until its process closes the control file or dies. A forked child does not keep it so. */
pinmem_status pinm_control_enter(struct pinm_grp_node *node);
bool pinm_control_present(const struct pinm_grp_node *node, int rank);

/* Backs a part of one of the files with memory, so that no access to it can raise SIGBUS. */
pinmem_status pinm_control_reserve(int fd, uint64_t offset, uint64_t bytes);

/* The failure of a system call that set errno while it tried to do `what`. */
pinmem_status pinm_control_errno(const char *what);

#endif
