/* What get, put and sum do to bytes that the CPU can reach and that are locked. */
#ifndef PINM_GRP_MOVE_H
#define PINM_GRP_MOVE_H

#include <string.h>

#include "src/grp/group.h"

enum pinm_move { PINM_MOVE_GET, PINM_MOVE_PUT, PINM_MOVE_SUM };

static inline void pinm_move_bytes(const pinmem_grp *grp, enum pinm_move move, void *shared, void *buffer,
                                   size_t size) {
    if (move == PINM_MOVE_SUM) {
        grp->sum(shared, buffer, size / sizeof(double));
    } else {
        memmove(move == PINM_MOVE_GET ? buffer : shared, move == PINM_MOVE_GET ? shared : buffer, size);
    }
}

#endif
