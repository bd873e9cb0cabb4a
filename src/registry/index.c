#include "src/registry/index.h"

#include <string.h>

/* A leaf that has thinned out joins a neighbour if the two then fill no more slots than this. */
#define LEAF_JOINED 11

#define LEAF_EACH(at, slots) \
    for (unsigned rest_ = (slots), at; rest_ && ((at) = (unsigned)__builtin_ctz(rest_), true); rest_ &= rest_ - 1)

_Static_assert(sizeof(struct pinm_leaf) % PINM_SLAB_LINE == 0, "leaves are whole cache lines");

/* The baseline x86-64 has no instruction for this, and the builtin is a call there. */
static unsigned leaf_count(unsigned slots) {
    slots -= slots >> 1 & 0x5555;
    slots = (slots & 0x3333) + (slots >> 2 & 0x3333);
    slots = (slots + (slots >> 4)) & 0x0f0f;
    return (slots + (slots >> 8)) & 0x1f;
}

static unsigned leaf_shown(const struct pinm_leaf *leaf) {
    return leaf->state & PINM_LEAF_FULL;
}

static void leaf_show(struct pinm_leaf *leaf, unsigned slots) {
    PINM_PUBLISH(leaf->state, (leaf->state | PINM_LEAF_FULL) + 1 + slots);
}

/* Puts an entry in the draft, and returns its bit. */
static unsigned leaf_put(struct pinm_leaf *leaf, struct pinm_span span, uint64_t tag) {
    int at = __builtin_ctz(~leaf->draft);
    PINM_PUBLISH(leaf->spans[at].start, span.start);
    PINM_PUBLISH(leaf->spans[at].size, span.size);
    PINM_PUBLISH(leaf->tags[at], tag);
    leaf->draft |= 1U << at;
    return 1U << at;
}

/* Copies these slots, each as visible as it was. */
static void leaf_copy(struct pinm_leaf *to, const struct pinm_leaf *from, unsigned slots) {
    unsigned shown = leaf_shown(to);
    LEAF_EACH(at, slots) shown |= leaf_put(to, from->spans[at], from->tags[at]) * (leaf_shown(from) >> at & 1);
    leaf_show(to, shown);
}

/* A bit for each slot, in use or not, that starts below the address. */
static unsigned leaf_below(const struct pinm_leaf *leaf, uint64_t address) {
    unsigned slots = 0;
#pragma GCC unroll 14
    for (int i = PINM_LEAF_SLOTS - 1; i >= 0; i--) slots += slots + (leaf->spans[i].start < address);
    return slots;
}

static unsigned leaf_first(const struct pinm_leaf *leaf, unsigned slots) {
    unsigned first = 0;
    uint64_t start = PINM_TREE_END;
    LEAF_EACH(at, slots) {
        first = leaf->spans[at].start < start ? at : first;
        start = leaf->spans[at].start < start ? leaf->spans[at].start : start;
    }
    return first;
}

/* An empty leaf that owns no address. */
static struct pinm_leaf *leaf_create(struct pinm_index *index) {
    struct pinm_leaf *leaf = index->free;
    if (leaf) {
        index->free = leaf->next_free;
    } else if ((leaf = pinm_slabs_take(&index->tree.slabs, sizeof *leaf))) {
        *leaf = (struct pinm_leaf){.low = PINM_TREE_END};
    }
    return leaf;
}

/* It stays a leaf, for the readers and hints that may still come. */
static void leaf_retire(struct pinm_index *index, struct pinm_leaf *leaf) {
    PINM_PUBLISH(leaf->low, PINM_TREE_END);
    PINM_PUBLISH(leaf->high, 0);
    leaf_show(leaf, leaf->draft = 0);
    leaf->next_free = index->free;
    index->free = leaf;
}

static void leaf_stage(struct pinm_index *index, struct pinm_leaf *leaf) {
    if (leaf->staged) return;
    leaf->staged = true;
    leaf->next_staged = index->staged;
    index->staged = leaf;
}

static void leaf_prefetch(const struct pinm_leaf *leaf) {
#pragma GCC unroll 6
    for (size_t at = 0; at < sizeof *leaf; at += PINM_SLAB_LINE) __builtin_prefetch((const char *)leaf + at, 1);
}

/* NULL while the index has no leaf. */
static inline struct pinm_leaf *index_leaf(struct pinm_index *index, uint64_t address, struct pinm_leaf *hint) {
    if (!hint) hint = index->recent;
    if (!hint) return NULL;
    if (!pinm_leaf_owns(hint, address)) {
        hint = pinm_tree_descend(&index->tree, address);
        leaf_prefetch(hint);
    }
    return index->recent = hint;
}

void pinm_index_foresee(const struct pinm_index *index, const uint64_t *addresses, size_t count,
                        struct pinm_leaf **hints) {
    unsigned height = pinm_tree_height(index->tree.root);
    if (height == 0 || count == 1 || pinm_leaf_owns(index->recent, addresses[1])) {
        memset(hints, 0, count * sizeof(struct pinm_leaf *));
        return;
    }
    /* Level by level, so that the loads of different addresses are in flight together. */
    for (size_t i = 0; i < count; i++) hints[i] = pinm_tree_top(index->tree.root);
    for (; height; height--) {
        for (size_t i = 0; i < count; i++) hints[i] = pinm_branch_child((void *)hints[i], addresses[i]);
    }
    for (size_t i = 0; i < count; i++) leaf_prefetch(hints[i]);
}

struct pinm_slot pinm_index_at(struct pinm_index *index, uint64_t address, struct pinm_leaf *hint) {
    struct pinm_leaf *leaf = address == PINM_TREE_END ? NULL : index_leaf(index, address, hint);
    unsigned found = leaf ? pinm_leaf_scan(leaf, address, 0) & leaf->draft : 0;
    return found ? (struct pinm_slot){leaf, (unsigned)__builtin_ctz(found)} : (struct pinm_slot){NULL, 0};
}

struct pinm_slot pinm_index_next(struct pinm_index *index, uint64_t address) {
    for (struct pinm_leaf *leaf; address < PINM_TREE_END && (leaf = index_leaf(index, address, NULL));) {
        unsigned later = leaf->draft & ~leaf_below(leaf, address);
        if (later) return (struct pinm_slot){leaf, leaf_first(leaf, later)};
        address = leaf->high;
    }
    return (struct pinm_slot){NULL, 0};
}

/* Has the leaf own the addresses up to `end`, unless the next leaf has a range among them. */
static bool leaf_extend(struct pinm_index *index, struct pinm_leaf *leaf, uint64_t end, struct pinm_span *obstacle) {
    struct pinm_leaf *next = pinm_tree_descend(&index->tree, leaf->high);
    struct pinm_span first = next->spans[leaf_first(next, next->draft)];
    if (first.start < end) {
        *obstacle = first;
        return false;
    }
    PINM_PUBLISH(leaf->high, first.start);
    pinm_tree_raise(&index->tree, next->low, first.start);
    PINM_PUBLISH(next->low, first.start);
    return true;
}

/* Makes the span the leaf's to hold, unless one of these slots or a later leaf is in the way. */
static inline bool leaf_admit(struct pinm_index *index, struct pinm_leaf *leaf, unsigned slots, struct pinm_span span,
                              struct pinm_span *obstacle) {
    uint64_t end = span.start + span.size;
    unsigned met = pinm_leaf_scan(leaf, end - 1, span.size - 1) & slots;
    if (met) {
        *obstacle = leaf->spans[__builtin_ctz(met)];
        return false;
    }
    return end <= leaf->high || leaf_extend(index, leaf, end, obstacle);
}

/* Where to split a full leaf for a range at `start`. One that comes after all the others gets an empty leaf, with the
 * whole gap that it lies in, so that ascending addresses leave full leaves behind. */
static uint64_t leaf_split_point(const struct pinm_leaf *leaf, uint64_t start) {
    uint64_t end = 0;
    for (int i = 0; i < PINM_LEAF_SLOTS; i++) {
        uint64_t own = leaf->spans[i].start + leaf->spans[i].size;
        end = own > end ? own : end;
    }
    if (end <= start) return end;
    for (const struct pinm_span *middle = leaf->spans;; middle++) {
        unsigned below = leaf_count(leaf_below(leaf, middle->start));
        if (below + 1 >= PINM_LEAF_SLOTS / 2 && below <= PINM_LEAF_SLOTS / 2 + 1) return middle->start;
    }
}

/* Splits a full leaf, and returns the part that owns `start`, or NULL if out of memory. */
static struct pinm_leaf *leaf_split(struct pinm_index *index, struct pinm_leaf *leaf, uint64_t start) {
    struct pinm_leaf *upper = leaf_create(index);
    if (!upper) return NULL;
    uint64_t key = leaf_split_point(leaf, start);
    unsigned kept = leaf_below(leaf, key);
    leaf_copy(upper, leaf, PINM_LEAF_FULL & ~kept);
    PINM_PUBLISH(upper->low, key);
    PINM_PUBLISH(upper->high, leaf->high);
    if (!pinm_tree_insert(&index->tree, key, upper, leaf->high == PINM_TREE_END)) {
        leaf_retire(index, upper);
        return NULL;
    }
    PINM_PUBLISH(leaf->high, key);
    leaf_show(leaf, leaf_shown(leaf) & kept);
    leaf->draft = kept;
    if (upper->draft != leaf_shown(upper)) leaf_stage(index, upper);
    return index->recent = start < key ? leaf : upper;
}

static struct pinm_leaf *index_plant(struct pinm_index *index) {
    struct pinm_leaf *leaf = leaf_create(index);
    if (!leaf) return NULL;
    leaf->low = 0;
    leaf->high = PINM_TREE_END;
    PINM_PUBLISH(index->tree.root, (uintptr_t)leaf);
    return index->recent = leaf;
}

enum pinm_index_result pinm_index_stage_insert(struct pinm_index *index, struct pinm_span span, uint64_t tag,
                                               struct pinm_leaf *hint, struct pinm_span *obstacle) {
    struct pinm_leaf *leaf = index_leaf(index, span.start, hint);
    if (!leaf && !(leaf = index_plant(index))) return PINM_INDEX_NO_MEMORY;
    if (!leaf_admit(index, leaf, leaf->draft, span, obstacle)) return PINM_INDEX_OVERLAP;
    if (leaf->draft == PINM_LEAF_FULL && !(leaf = leaf_split(index, leaf, span.start))) return PINM_INDEX_NO_MEMORY;
    leaf_put(leaf, span, tag);
    leaf_stage(index, leaf);
    return PINM_INDEX_DONE;
}

void pinm_index_stage_remove(struct pinm_index *index, struct pinm_slot slot) {
    slot.leaf->draft &= ~(1U << slot.at);
    leaf_stage(index, slot.leaf);
}

void pinm_index_stage_clear(struct pinm_index *index, struct pinm_span span, uint64_t bits) {
    uint64_t address = span.start, end = span.start + span.size;
    for (struct pinm_leaf *leaf; address < end && (leaf = index_leaf(index, address, NULL)); address = leaf->high) {
        LEAF_EACH(at, leaf->draft) {
            if (leaf->spans[at].start - span.start < span.size && leaf->tags[at] & bits) {
                pinm_index_stage_remove(index, (struct pinm_slot){leaf, at});
            }
        }
    }
}

/* Gives a thin leaf's ranges and addresses to a neighbour that has room. An empty one always goes. */
static void leaf_dissolve(struct pinm_index *index, struct pinm_leaf *leaf) {
    struct pinm_tree_path path;
    pinm_tree_trace(&index->tree, leaf->low, &path);
    unsigned level = pinm_tree_fork_level(&index->tree, &path);
    if (!level) return;
    const struct pinm_branch *fork = path.branch[level];
    for (int to_next = 0; to_next < 2; to_next++) {
        unsigned side = path.child[level] + (to_next ? 1 : -1U);
        if (side >= fork->count) continue;
        struct pinm_leaf *heir =
            level == 1 ? fork->children[side] : pinm_tree_descend(&index->tree, to_next ? leaf->high : leaf->low - 1);
        if (leaf->draft) {
            if (leaf_count(leaf->draft) + leaf_count(heir->draft) > LEAF_JOINED) continue;
            leaf_copy(heir, leaf, leaf->draft);
        }
        if (to_next) {
            PINM_PUBLISH(heir->low, leaf->low);
        } else {
            PINM_PUBLISH(heir->high, leaf->high);
        }
        pinm_tree_remove(&index->tree, &path, to_next);
        leaf_retire(index, leaf);
        if (index->recent == leaf) index->recent = heir;
        return;
    }
}

/* Looking at the neighbours costs cache misses, so a leaf does it only on falling to 5 ranges, to 2 and to none. */
static bool leaf_has_thinned(unsigned before, unsigned after) {
    static const unsigned char grade[PINM_LEAF_SLOTS + 1] = {0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3};
    return grade[leaf_count(after)] < grade[leaf_count(before)];
}

void pinm_index_settle(struct pinm_index *index, bool publish, void (*drop)(struct pinm_index *index, uint64_t tag)) {
    struct pinm_leaf *thinned = NULL;
    for (struct pinm_leaf *leaf = index->staged, *next; leaf; leaf = next) {
        next = leaf->next_staged;
        leaf->staged = false;
        unsigned either = leaf->draft | leaf_shown(leaf);
        if (publish) {
            leaf_show(leaf, leaf->draft);
        } else {
            leaf->draft = leaf_shown(leaf);
        }
        if (either == leaf->draft) continue;
        LEAF_EACH(at, either & ~leaf->draft) drop(index, leaf->tags[at]);
        if (leaf_has_thinned(either, leaf->draft)) {
            leaf->next_staged = thinned;
            thinned = leaf;
        }
    }
    index->staged = NULL;
    for (; thinned; thinned = thinned->next_staged) leaf_dissolve(index, thinned);
}

bool pinm_index_resize(struct pinm_index *index, struct pinm_slot slot, uint64_t size, struct pinm_span *obstacle) {
    struct pinm_span span = {slot.leaf->spans[slot.at].start, size};
    if (!leaf_admit(index, slot.leaf, slot.leaf->draft & ~(1U << slot.at), span, obstacle)) return false;
    PINM_PUBLISH(slot.leaf->spans[slot.at].size, size);
    return true;
}

void pinm_index_destroy(struct pinm_index *index) {
    pinm_slabs_destroy(&index->tree.slabs);
    memset(index, 0, sizeof *index);
}
