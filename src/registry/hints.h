/* Finding the leaves for a batch ahead of their use, so that its cache misses overlap with each other and with work. */
#ifndef PINM_REGISTRY_HINTS_H
#define PINM_REGISTRY_HINTS_H

#include "src/registry/index.h"

#define PINM_HINTS_MAX 64
#define PINM_HINTS_AHEAD 6 /* leaves on their way at once, which is about as many lines as a core can wait for */

/* The caller fills in the addresses. */
struct pinm_hints {
    size_t count; /* of leaves: 0 where hints would not help */
    uint64_t addresses[PINM_HINTS_MAX];
    struct pinm_leaf *leaves[PINM_HINTS_MAX];
};

static inline void pinm_hints_find(struct pinm_hints *hints, const struct pinm_index *index, size_t count) {
    /* A batch that goes up or down in small steps does better by following the recent leaf. */
    bool wanted = count > 1 && pinm_tree_height(index->tree.root) &&
                  !pinm_leaf_owns(index->recent, hints->addresses[0]) &&
                  !pinm_leaf_owns(index->recent, hints->addresses[1]);
    hints->count = wanted ? count : 0;
    if (!wanted) return;
    PINM_SEARCH->descend_all(&index->tree, hints->addresses, count, hints->leaves);
    for (size_t i = 0; i < count && i < PINM_HINTS_AHEAD; i++) pinm_leaf_prefetch(hints->leaves[i], 0);
}

/* The hint for each address in turn. */
static inline struct pinm_leaf *pinm_hints_take(const struct pinm_hints *hints, size_t at) {
    if (at + PINM_HINTS_AHEAD < hints->count) pinm_leaf_prefetch(hints->leaves[at + PINM_HINTS_AHEAD], 0);
    return at < hints->count ? hints->leaves[at] : NULL;
}

#endif
