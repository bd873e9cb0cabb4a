#include "src/registry/tree.h"

/* A branch with this few children joins a sibling, if the two then leave some room. */
#define TREE_SPARSE (PINM_TREE_FANOUT / 4)
#define TREE_JOINED (PINM_TREE_FANOUT * 3 / 4)

static inline void branch_set_key(struct pinm_branch *branch, size_t at, uint64_t key) {
    PINM_PUBLISH(branch->keys[at], key);
    if (at % PINM_TREE_GROUP == 0) PINM_PUBLISH(branch->heads[at / PINM_TREE_GROUP], key);
}

static struct pinm_branch *branch_create(struct pinm_tree *tree, unsigned level, void *only_child) {
    struct pinm_branch *branch = tree->free[level];
    if (branch) {
        tree->free[level] = branch->next_free;
    } else if (!(branch = pinm_slabs_take(&tree->slabs, sizeof *branch))) {
        return NULL;
    }
    for (unsigned i = 0; i < PINM_TREE_FANOUT; i++) PINM_PUBLISH(branch->children[i], only_child);
    for (unsigned i = 0; i < PINM_TREE_FANOUT; i++) branch_set_key(branch, i, i ? PINM_TREE_END : 0);
    branch->count = 1;
    return branch;
}

static void branch_retire(struct pinm_tree *tree, unsigned level, struct pinm_branch *branch) {
    branch->next_free = tree->free[level];
    tree->free[level] = branch;
}

/* Each slot gets its child while its range is empty, and then the key that opens the range. */
static void branch_insert(struct pinm_branch *branch, unsigned at, uint64_t key, void *child) {
    for (size_t i = branch->count++; i > at; i--) {
        PINM_PUBLISH(branch->children[i], branch->children[i - 1]);
        branch_set_key(branch, i, branch->keys[i - 1]);
    }
    PINM_PUBLISH(branch->children[at], child);
    branch_set_key(branch, at, key);
}

/* The child before `at` takes over its range. */
static void branch_remove(struct pinm_branch *branch, unsigned at) {
    size_t last = --branch->count;
    for (size_t i = at; i < last; i++) {
        branch_set_key(branch, i, branch->keys[i + 1]);
        PINM_PUBLISH(branch->children[i], branch->children[i + 1]);
    }
    branch_set_key(branch, last, PINM_TREE_END);
}

static void branch_append_from(struct pinm_branch *to, const struct pinm_branch *from, unsigned first) {
    for (unsigned i = first; i < from->count; i++) branch_insert(to, to->count, from->keys[i], from->children[i]);
}

/* Adds a child after the path's at this level. A full branch changes only once its parent has taken its new half. */
static bool tree_insert_at(struct pinm_tree *tree, const struct pinm_tree_path *path, unsigned level, uint64_t key,
                           void *child, bool last) {
    if (level > path->height) {
        struct pinm_branch *top = branch_create(tree, level, pinm_tree_top(tree->root));
        if (!top) return false;
        branch_insert(top, 1, key, child);
        PINM_PUBLISH(tree->root, (uintptr_t)top + level);
        return true;
    }
    struct pinm_branch *branch = path->branch[level];
    unsigned at = path->child[level] + 1;
    if (branch->count == PINM_TREE_FANOUT) {
        unsigned kept = last ? PINM_TREE_FANOUT - 1 : PINM_TREE_FANOUT / 2; /* ascending addresses fill the branches */
        struct pinm_branch *upper = branch_create(tree, level, branch->children[kept]);
        if (!upper) return false;
        branch_append_from(upper, branch, kept + 1);
        if (!tree_insert_at(tree, path, level + 1, branch->keys[kept], upper, last)) {
            branch_retire(tree, level, upper);
            return false;
        }
        while (branch->count > kept) branch_remove(branch, branch->count - 1);
        if (at > kept) {
            branch = upper;
            at -= kept;
        }
    }
    branch_insert(branch, at, key, child);
    return true;
}

bool pinm_tree_insert(struct pinm_tree *tree, const struct pinm_tree_path *path, uint64_t key, void *leaf, bool last) {
    return tree_insert_at(tree, path, 1, key, leaf, last);
}

void pinm_tree_raise(const struct pinm_tree_path *path, uint64_t key) {
    unsigned level = 1;
    while (path->child[level] == 0) level++;
    branch_set_key(path->branch[level], path->child[level], key);
}

unsigned pinm_tree_fork_level(const struct pinm_tree_path *path) {
    for (unsigned level = 1; level <= path->height; level++) {
        if (path->branch[level]->count > 1) return level;
    }
    return 0;
}

/* Has child `at` - 1 of the parent absorb child `at`, if there are such children and they fit. */
static bool tree_join(struct pinm_tree *tree, unsigned level, struct pinm_branch *parent, unsigned at) {
    if (at == 0 || at >= parent->count) return false;
    struct pinm_branch *lower = parent->children[at - 1], *upper = parent->children[at];
    if (lower->count + upper->count > TREE_JOINED) return false;
    branch_insert(lower, lower->count, parent->keys[at], upper->children[0]);
    branch_append_from(lower, upper, 1);
    branch_remove(parent, at);
    branch_retire(tree, level, upper);
    return true;
}

void pinm_tree_remove(struct pinm_tree *tree, const struct pinm_tree_path *path, bool to_next) {
    unsigned level = pinm_tree_fork_level(path), height = path->height;
    struct pinm_branch *branch = path->branch[level];
    unsigned at = path->child[level];
    if (to_next) PINM_PUBLISH(branch->children[at], branch->children[at + 1]);
    branch_remove(branch, at + to_next);
    for (unsigned below = 1; below < level; below++) branch_retire(tree, below, path->branch[below]);

    for (; level < height && path->branch[level]->count <= TREE_SPARSE; level++) {
        struct pinm_branch *parent = path->branch[level + 1];
        at = path->child[level + 1];
        if (!tree_join(tree, level, parent, at) && !tree_join(tree, level, parent, at + 1)) break;
    }
    for (; height && (branch = pinm_tree_top(tree->root))->count == 1; height--) {
        PINM_PUBLISH(tree->root, (uintptr_t)branch->children[0] + height - 1);
        branch_retire(tree, height, branch);
    }
}
