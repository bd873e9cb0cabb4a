/* The upper levels of an index: a B+tree that leads from an address to a leaf, and knows nothing else about leaves.
 *
 * One writer changes it in place while readers descend, so a descent is only a guess, which the reader checks against
 * the leaf's own bounds. Two rules make that enough:
 *  - A node is only ever reused at the same level, and every child slot always points to a node of the level below. A
 *    reader that strays still ends at some leaf.
 *  - Entries shift one word at a time, in an order that leaves the keys sorted and every address rightly routed after
 *    each store. A writer that stops halfway holds up nobody: the reader's next descent is right. */
#ifndef PINM_REGISTRY_TREE_H
#define PINM_REGISTRY_TREE_H

#include <stdbool.h>
#include <stdint.h>

#include "src/registry/slabs.h"

/* Every store that a reader can see is a release, so that they become visible in the order written. They pair with
 * the readers' PINM_OBSERVE, and with the fence in search.c for what readers only PINM_PEEK at. */
#define PINM_PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define PINM_OBSERVE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define PINM_PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)

#define PINM_TREE_GROUP 8
#define PINM_TREE_FANOUT 64
#define PINM_TREE_LEVELS 16      /* a level takes 30 times the splits of the one below, so 2^64 calls stay under this */
#define PINM_TREE_END UINT64_MAX /* above every address in the tree */

/* Child i has the addresses from keys[i] up to keys[i + 1]. The first key is 0, and unused ones are PINM_TREE_END. A
 * search reads the line of heads, and then one line of keys. */
struct pinm_branch {
    _Alignas(PINM_SLAB_LINE) uint64_t heads[PINM_TREE_GROUP]; /* the first key of each group */
    uint64_t keys[PINM_TREE_FANOUT];
    void *children[PINM_TREE_FANOUT];
    unsigned count;
    struct pinm_branch *next_free;
};

/* All zeroes is a tree with no leaf. Leaves are at level 0. */
struct pinm_tree {
    _Alignas(PINM_SLAB_LINE) uintptr_t root;    /* the top node's address plus its level */
    struct pinm_branch *free[PINM_TREE_LEVELS]; /* seldom written, so that the readers keep the root's line */
    struct pinm_slabs slabs;
};

/* The way to a leaf: at each level from 1, the branch and the child taken. A change to the tree spoils it. */
struct pinm_tree_path {
    unsigned height;
    struct pinm_branch *branch[PINM_TREE_LEVELS];
    unsigned child[PINM_TREE_LEVELS];
};

static inline unsigned pinm_tree_height(uintptr_t root) {
    return root % PINM_TREE_LEVELS;
}

static inline void *pinm_tree_top(uintptr_t root) {
    return (void *)(root - pinm_tree_height(root));
}

/* Gives `leaf` the addresses of the path's leaf from `key` up. `last` says that this is the tree's last
 * leaf. False if out of memory, and then nothing has changed. */
bool pinm_tree_insert(struct pinm_tree *tree, const struct pinm_tree_path *path, uint64_t key, void *leaf, bool last);

/* Gives the addresses of the path's leaf that are below `key` to the leaf before it. */
void pinm_tree_raise(const struct pinm_tree_path *path, uint64_t key);

/* The lowest level at which the path's branch has another child, or 0 if its leaf is the only one. */
unsigned pinm_tree_fork_level(const struct pinm_tree_path *path);

/* Removes the path's leaf. Its addresses go to the next leaf or the one before, which must be on the side where the
 * branch at the fork level has another child. */
void pinm_tree_remove(struct pinm_tree *tree, const struct pinm_tree_path *path, bool to_next);

#endif
