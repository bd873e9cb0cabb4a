/* Passing structs that may grow between a program and a library that were built from different headers. */
#ifndef PINM_OS_SIZED_H
#define PINM_OS_SIZED_H

#include <stddef.h>
#include <string.h>

/* Copies the fields that both sides know and zeroes the others. A NULL source is all zeroes. */
static inline void pinm_sized_copy(void *to, size_t to_size, const void *from, size_t from_size) {
    memset(to, 0, to_size);
    if (from) memcpy(to, from, from_size < to_size ? from_size : to_size);
}

#endif
