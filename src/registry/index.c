#include "src/registry/index.h"

#include <string.h>

/* A leaf with this few ranges joins a neighbour, if the two then leave some room. */
#define LEAF_THIN 4
#define LEAF_JOINED 12

#define LEAF_EACH(at, slots) \
    for (unsigned rest_ = (slots), at; rest_ && ((at) = (unsigned)__builtin_ctz(rest_), true); rest_ &= rest_ - 1)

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

/* Copies these slots, each as visible as it was. */
static void leaf_copy(struct pinm_leaf *to, const struct pinm_leaf *from, unsigned slots) {
    unsigned shown = leaf_shown(to);
    LEAF_EACH(at, slots)
    shown |= pinm_leaf_put(to, pinm_leaf_span(from, at), from->tags[at]) * (leaf_shown(from) >> at & 1);
    leaf_show(to, shown);
}

static unsigned leaf_first(const struct pinm_leaf *leaf, unsigned slots) {
    unsigned first = 0;
    uint64_t start = PINM_TREE_END;
    LEAF_EACH(at, slots) {
        first = leaf->starts[at] < start ? at : first;
        start = leaf->starts[at] < start ? leaf->starts[at] : start;
    }
    return first;
}

/* An empty leaf that owns no address. */
static struct pinm_leaf *leaf_create(struct pinm_index *index) {
    struct pinm_leaf *leaf = index->free;
    if (leaf) {
        index->free = leaf->next;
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
    leaf->top = 0;
    leaf->next = index->free;
    index->free = leaf;
}

struct pinm_slot pinm_index_next(struct pinm_index *index, uint64_t address) {
    for (struct pinm_leaf *leaf; address < PINM_TREE_END && (leaf = pinm_index_leaf(index, address, NULL));) {
        unsigned later = leaf->draft & ~PINM_SEARCH->below(leaf, address);
        if (later) return (struct pinm_slot){leaf, leaf_first(leaf, later)};
        address = leaf->high;
    }
    return (struct pinm_slot){NULL, 0};
}

/* Has the leaf own the addresses up to `end`, unless the next leaf has a range among them. */
static bool leaf_extend(struct pinm_index *index, struct pinm_leaf *leaf, uint64_t end, struct pinm_span *obstacle) {
    struct pinm_leaf *next = PINM_SEARCH->descend(&index->tree, leaf->high);
    struct pinm_span first = pinm_leaf_span(next, leaf_first(next, next->draft));
    if (first.start < end) {
        *obstacle = first;
        return false;
    }
    struct pinm_tree_path path;
    PINM_SEARCH->trace(&index->tree, next->low, &path);
    PINM_PUBLISH(leaf->high, first.start);
    pinm_tree_raise(&path, first.start);
    PINM_PUBLISH(next->low, first.start);
    return true;
}

/* Makes the span the leaf's to hold, unless one of these slots or a later leaf is in the way. */
static bool leaf_admit(struct pinm_index *index, struct pinm_leaf *leaf, unsigned slots, struct pinm_span span,
                       struct pinm_span *obstacle) {
    unsigned met = pinm_leaf_meeting(leaf, span) & slots;
    if (met) {
        *obstacle = pinm_leaf_span(leaf, (unsigned)__builtin_ctz(met));
        return false;
    }
    return span.start + span.size <= leaf->high || leaf_extend(index, leaf, span.start + span.size, obstacle);
}

/* Where to split a full leaf for a range at `start`. One that comes after all the others gets an empty leaf, with the
 * whole gap that it lies in, so that ascending addresses leave full leaves behind. */
static uint64_t leaf_split_point(const struct pinm_leaf *leaf, uint64_t start) {
    if (leaf->top <= start) return leaf->top;
    for (const uint64_t *middle = leaf->starts;; middle++) {
        unsigned below = leaf_count(PINM_SEARCH->below(leaf, *middle));
        if (below + 1 >= PINM_LEAF_SLOTS / 2 && below <= PINM_LEAF_SLOTS / 2 + 1) return *middle;
    }
}

/* Splits a full leaf, and returns the part that owns `start`, or NULL if out of memory. */
static struct pinm_leaf *leaf_split(struct pinm_index *index, struct pinm_leaf *leaf, uint64_t start) {
    struct pinm_leaf *upper = leaf_create(index);
    if (!upper) return NULL;
    uint64_t key = leaf_split_point(leaf, start);
    unsigned kept = PINM_SEARCH->below(leaf, key);
    leaf_copy(upper, leaf, PINM_LEAF_FULL & ~kept);
    PINM_PUBLISH(upper->low, key);
    PINM_PUBLISH(upper->high, leaf->high);
    struct pinm_tree_path path;
    PINM_SEARCH->trace(&index->tree, key, &path);
    if (!pinm_tree_insert(&index->tree, &path, key, upper, leaf->high == PINM_TREE_END)) {
        leaf_retire(index, upper);
        return NULL;
    }
    PINM_PUBLISH(leaf->high, key);
    leaf_show(leaf, leaf_shown(leaf) & kept);
    leaf->draft = kept;
    leaf->top = key;
    if (upper->draft != leaf_shown(upper)) pinm_index_stage(index, upper);
    return pinm_index_recall(index, start < key ? leaf : upper);
}

static struct pinm_leaf *index_plant(struct pinm_index *index) {
    struct pinm_leaf *leaf = leaf_create(index);
    if (!leaf) return NULL;
    leaf->low = 0;
    leaf->high = PINM_TREE_END;
    PINM_PUBLISH(index->tree.root, (uintptr_t)leaf);
    return pinm_index_recall(index, leaf);
}

enum pinm_index_result pinm_index_make_room(struct pinm_index *index, struct pinm_span span,
                                            struct pinm_span *obstacle) {
    struct pinm_leaf *leaf = index->recent;
    if (!leaf && !(leaf = index_plant(index))) return PINM_INDEX_NO_MEMORY;
    if (!leaf_admit(index, leaf, leaf->draft, span, obstacle)) return PINM_INDEX_OVERLAP;
    return leaf->draft != PINM_LEAF_FULL || leaf_split(index, leaf, span.start) ? PINM_INDEX_DONE
                                                                                : PINM_INDEX_NO_MEMORY;
}

void pinm_index_stage_clear(struct pinm_index *index, struct pinm_span span, uint64_t bits) {
    uint64_t address = span.start, end = span.start + span.size;
    for (struct pinm_leaf *leaf; address < end && (leaf = pinm_index_leaf(index, address, NULL));
         address = leaf->high) {
        LEAF_EACH(at, leaf->draft) {
            if (leaf->starts[at] - span.start < span.size && leaf->tags[at] & bits) {
                pinm_index_stage_remove(index, (struct pinm_slot){leaf, at});
            }
        }
    }
}

/* Gives a thin leaf's ranges and addresses to a neighbour that has room. An empty one always goes. */
__attribute__((noinline)) static void leaf_dissolve(struct pinm_index *index, struct pinm_leaf *leaf) {
    struct pinm_tree_path path;
    PINM_SEARCH->trace(&index->tree, leaf->low, &path);
    unsigned level = pinm_tree_fork_level(&path);
    if (!level) return;
    const struct pinm_branch *fork = path.branch[level];
    struct pinm_leaf *sides[2] = {NULL, NULL};
    for (int to_next = 0; to_next < 2; to_next++) {
        unsigned side = path.child[level] + (to_next ? 1 : -1U);
        if (side >= fork->count) continue;
        sides[to_next] = level == 1 ? fork->children[side]
                                    : PINM_SEARCH->descend(&index->tree, to_next ? leaf->high : leaf->low - 1);
        pinm_leaf_prefetch(sides[to_next], 0);
    }
    for (int to_next = 0; to_next < 2; to_next++) {
        struct pinm_leaf *heir = sides[to_next];
        if (!heir) continue;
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
        if (index->recent == leaf) pinm_index_recall(index, heir);
        return;
    }
}

/* Looking at the neighbours costs cache misses, so a leaf does it only on falling to LEAF_THIN ranges and to none. */
static bool leaf_has_thinned(unsigned before, unsigned after) {
    return !after || (leaf_count(after) <= LEAF_THIN && leaf_count(before) > LEAF_THIN);
}

size_t pinm_index_settle(struct pinm_index *index, bool publish, uint64_t *ended) {
    size_t count = 0;
    struct pinm_leaf *thinned = NULL;
    for (struct pinm_leaf *leaf = index->staged, *next; leaf; leaf = next) {
        next = leaf->next;
        leaf->staged = false;
        unsigned either = leaf->draft | leaf_shown(leaf);
        if (publish) {
            leaf_show(leaf, leaf->draft);
        } else {
            leaf->draft = leaf_shown(leaf);
        }
        if (either == leaf->draft) continue;
        LEAF_EACH(at, either & ~leaf->draft) ended[count++] = leaf->tags[at];
        if (leaf_has_thinned(either, leaf->draft)) {
            leaf->next = thinned;
            thinned = leaf;
        }
    }
    index->staged = NULL;
    for (struct pinm_leaf *next; thinned; thinned = next) {
        next = thinned->next;
        leaf_dissolve(index, thinned);
    }
    return count;
}

void pinm_slot_set_tag(struct pinm_slot slot, uint64_t tag) {
    PINM_PUBLISH(slot.leaf->tags[slot.at], tag);
    leaf_show(slot.leaf, leaf_shown(slot.leaf));
}

bool pinm_index_resize(struct pinm_index *index, struct pinm_slot slot, uint64_t size, struct pinm_span *obstacle) {
    struct pinm_span span = {slot.leaf->starts[slot.at], size};
    if (!leaf_admit(index, slot.leaf, slot.leaf->draft & ~(1U << slot.at), span, obstacle)) return false;
    pinm_leaf_cover(slot.leaf, span);
    PINM_PUBLISH(slot.leaf->sizes[slot.at], size);
    leaf_show(slot.leaf, leaf_shown(slot.leaf));
    return true;
}

void pinm_index_destroy(struct pinm_index *index) {
    pinm_slabs_destroy(&index->tree.slabs);
    memset(index, 0, sizeof *index);
}
