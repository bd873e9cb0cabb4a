/* What get, put and sum do to bytes that the CPU can reach and that are locked. */
#ifndef PINM_GRP_MOVE_H
#define PINM_GRP_MOVE_H

#include <string.h>

#include "src/grp/group.h"

enum pinm_move { PINM_MOVE_GET, PINM_MOVE_PUT, PINM_MOVE_SUM };

/* glibc copies a block of this size with the CPU's string instruction, and may take a slower way for a larger one. */
enum { PINM_MOVE_BLOCK = 128 << 10 };

static inline void pinm_move_copy(char *to, const char *from, size_t size) {
    if (__builtin_expect(size > PINM_MOVE_BLOCK, 0) && (uintptr_t)to - (uintptr_t)from >= size) {
        for (; size > PINM_MOVE_BLOCK; size -= PINM_MOVE_BLOCK, to += PINM_MOVE_BLOCK, from += PINM_MOVE_BLOCK) {
            memmove(to, from, PINM_MOVE_BLOCK);
        }
    }
    memmove(to, from, size);
}

static inline void pinm_move_bytes(const pinmem_grp *grp, enum pinm_move move, void *shared, void *buffer,
                                   size_t size) {
    if (move == PINM_MOVE_SUM) {
        grp->sum(shared, buffer, size / sizeof(double));
    } else {
        pinm_move_copy(move == PINM_MOVE_GET ? buffer : shared, move == PINM_MOVE_GET ? shared : buffer, size);
    }
}

#endif
