/* An index's leaves, and the searches that lead to them and through them. index.h tells how they change.
 *
 * A search has no branch that depends on the address, and as few instructions as the CPU allows, so that consecutive
 * searches overlap and so do their cache misses. There is one version for each width of vector. */
#ifndef PINM_REGISTRY_SEARCH_H
#define PINM_REGISTRY_SEARCH_H

#include "src/registry/tree.h"

#define PINM_LEAF_SLOTS 14
#define PINM_LEAF_FULL ((1U << PINM_LEAF_SLOTS) - 1)

/* size is from 1 to INT64_MAX, and start + size is at most PINM_TREE_END. */
struct pinm_span {
    uint64_t start, size;
};

/* Two cache lines each of starts, sizes and tags, with the other fields in the last two places of each. */
struct pinm_leaf {
    _Alignas(PINM_SLAB_LINE) uint64_t starts[PINM_LEAF_SLOTS];
    uint64_t low, high;
    uint64_t sizes[PINM_LEAF_SLOTS];
    uint64_t state; /* a version, above a bit for each slot that readers see */
    uint64_t top;   /* no range ends above it */
    uint64_t tags[PINM_LEAF_SLOTS];
    struct pinm_leaf *next; /* on the index's list of staged leaves, or of free ones */
    unsigned draft;
    bool staged;
};

static inline struct pinm_span pinm_leaf_span(const struct pinm_leaf *leaf, unsigned at) {
    return (struct pinm_span){PINM_PEEK(leaf->starts[at]), PINM_PEEK(leaf->sizes[at])};
}

static inline bool pinm_leaf_owns(const struct pinm_leaf *leaf, uint64_t address) {
    return PINM_PEEK(leaf->low) <= address && address < PINM_PEEK(leaf->high);
}

/* Starts to load the leaf from this byte on, and returns it. */
static inline struct pinm_leaf *pinm_leaf_prefetch(struct pinm_leaf *leaf, size_t from) {
#pragma GCC unroll 6
    for (size_t at = from; at < sizeof *leaf; at += PINM_SLAB_LINE) __builtin_prefetch((const char *)leaf + at);
    return leaf;
}

struct pinm_search {
    /* As pinm_index_find. */
    struct pinm_span (*find)(const struct pinm_tree *tree, uint64_t address, uint64_t *tag);

    /* The rest need a tree that has a leaf. For any thread but the writer, these two only guess. The first starts
     * to load the leaf that it finds, and the second the first line of each. */
    struct pinm_leaf *(*descend)(const struct pinm_tree *tree, uint64_t address);
    void (*descend_all)(const struct pinm_tree *tree, const uint64_t *addresses, size_t count,
                        struct pinm_leaf **leaves);

    void (*trace)(const struct pinm_tree *tree, uint64_t address, struct pinm_tree_path *path);

    /* A bit for each slot of the draft whose range meets the span. */
    unsigned (*meeting)(const struct pinm_leaf *leaf, struct pinm_span span);

    /* A bit for each slot of the draft that starts below the address. */
    unsigned (*below)(const struct pinm_leaf *leaf, uint64_t address);
};

/* The version in use: the best for this CPU, once the library's constructors have run. It may change at any time. */
extern __attribute__((visibility("hidden"))) const struct pinm_search *pinm_search;
#define PINM_SEARCH PINM_PEEK(pinm_search)

/* The versions that this CPU can run, from 0, the portable one, to the best. NULL after that. */
const struct pinm_search *pinm_search_version(unsigned which);

#endif
