/* Memory for an index's nodes. It is given back only all at once, because a reader may still be inside any node. */
#ifndef PINM_REGISTRY_SLABS_H
#define PINM_REGISTRY_SLABS_H

#include <stddef.h>

#define PINM_SLAB_LINE 64

/* All zeroes is empty. */
struct pinm_slabs {
    struct pinm_slab *newest;
    char *next;
    size_t left;
    size_t bytes; /* in all */
};

/* Uninitialised memory on a line boundary, or NULL. `size` is a few lines, and a whole number of them. */
void *pinm_slabs_take(struct pinm_slabs *slabs, size_t size);

void pinm_slabs_destroy(struct pinm_slabs *slabs);

#endif
