/* An index of disjoint address ranges, each with a tag: one writer at a time, and readers that take no lock, write
 * nothing and never wait. Time and memory depend on the number of ranges alone, not on their sizes or their spread.
 *
 * A tree (tree.h) leads to a leaf, which owns the addresses [low, high) and holds its ranges in no order. No range
 * crosses a leaf's bounds, so one leaf answers a lookup. Only a tree's sole leaf is ever left empty.
 *
 * A leaf has two masks of its slots. Readers go by `state`, and the writer by `draft`. The writer stages any number of
 * changes in the drafts, and then settles: it either publishes each draft, in one store, or discards it. So a batch
 * is checked against itself as it is staged, needs no memory to undo, and is never seen if it fails.
 *
 * A reader reads `state` before and after the rest of the leaf, and starts again if its version has moved. There is no
 * "being written" state to wait out, because at every instant the leaf is true:
 *  - a slot is filled before `state` shows it, and reused only after `state` has hidden it;
 *  - a shown slot changes one word at a time, and the version moves after each, so no reader mixes two changes;
 *  - a leaf that gains addresses shows their ranges, then widens its bounds, and only then does the tree lead there;
 *  - a leaf that loses addresses is bypassed by the tree, then narrows its bounds, and only then hides their ranges.
 * A range that is found is therefore right, and a miss is right if the address is within the bounds. */
#ifndef PINM_REGISTRY_INDEX_H
#define PINM_REGISTRY_INDEX_H

#include "src/registry/search.h"

struct pinm_entry {
    struct pinm_span span;
    uint64_t tag;
};

/* All zeroes is an empty index. */
struct pinm_index {
    struct pinm_tree tree;
    struct pinm_leaf *recent; /* where the last change was: neighbouring addresses need no descent */
    struct pinm_leaf *staged;
    struct pinm_leaf *free;
};

/* Where an entry is, until the next insertion or settling. `leaf` is NULL for none. */
struct pinm_slot {
    struct pinm_leaf *leaf;
    unsigned at;
};

/* For any thread: the published range that holds the address, or an empty one. `tag` may be NULL, which saves a cache
 * miss. */
static inline struct pinm_span pinm_index_find(const struct pinm_index *index, uint64_t address, uint64_t *tag) {
    return PINM_SEARCH->find(&index->tree, address, tag);
}

/* For any thread: a hint for a change at the address. Asked for before the writer's lock is taken, it keeps the cache
 * misses out of the critical section, and lets them overlap with what came before. */
static inline struct pinm_leaf *pinm_index_hint(const struct pinm_index *index, uint64_t address) {
    struct pinm_leaf *recent = PINM_OBSERVE(index->recent);
    return !recent || pinm_leaf_owns(recent, address) ? recent : PINM_SEARCH->descend(&index->tree, address);
}

/* The rest is for the writer, and sees staged changes. A `hint` is NULL or any leaf of the index, however stale. */

static inline struct pinm_entry pinm_slot_entry(struct pinm_slot slot) {
    return (struct pinm_entry){pinm_leaf_span(slot.leaf, slot.at), slot.leaf->tags[slot.at]};
}

/* Readers see it at once. */
void pinm_slot_set_tag(struct pinm_slot slot, uint64_t tag);

static inline struct pinm_leaf *pinm_index_recall(struct pinm_index *index, struct pinm_leaf *leaf) {
    PINM_PUBLISH(index->recent, leaf);
    return leaf;
}

/* The leaf that owns an address below PINM_TREE_END, which becomes the recent one. NULL while there is no leaf. */
static inline struct pinm_leaf *pinm_index_leaf(struct pinm_index *index, uint64_t address, struct pinm_leaf *hint) {
    if (!hint && !(hint = index->recent)) return NULL;
    return pinm_index_recall(index, pinm_leaf_owns(hint, address) ? hint : PINM_SEARCH->descend(&index->tree, address));
}

/* The entry that holds the address. */
static inline struct pinm_slot pinm_index_at(struct pinm_index *index, uint64_t address, struct pinm_leaf *hint) {
    struct pinm_leaf *leaf = address == PINM_TREE_END ? NULL : pinm_index_leaf(index, address, hint);
    unsigned found = leaf ? PINM_SEARCH->meeting(leaf, (struct pinm_span){address, 1}) : 0;
    return found ? (struct pinm_slot){leaf, (unsigned)__builtin_ctz(found)} : (struct pinm_slot){NULL, 0};
}

/* The first entry that starts at or after the address. */
struct pinm_slot pinm_index_next(struct pinm_index *index, uint64_t address);

enum pinm_index_result { PINM_INDEX_DONE, PINM_INDEX_OVERLAP, PINM_INDEX_NO_MEMORY };

static inline void pinm_index_stage(struct pinm_index *index, struct pinm_leaf *leaf) {
    if (leaf->staged) return;
    leaf->staged = true;
    leaf->next = index->staged;
    index->staged = leaf;
}

static inline unsigned pinm_leaf_meeting(const struct pinm_leaf *leaf, struct pinm_span span) {
    return span.start >= leaf->top ? 0 : PINM_SEARCH->meeting(leaf, span);
}

static inline void pinm_leaf_cover(struct pinm_leaf *leaf, struct pinm_span span) {
    leaf->top = span.start + span.size > leaf->top ? span.start + span.size : leaf->top;
}

/* Puts an entry in the draft, and returns its bit. */
static inline unsigned pinm_leaf_put(struct pinm_leaf *leaf, struct pinm_span span, uint64_t tag) {
    int at = __builtin_ctz(~leaf->draft);
    leaf->draft |= 1U << at;
    pinm_leaf_cover(leaf, span);
    PINM_PUBLISH(leaf->starts[at], span.start);
    PINM_PUBLISH(leaf->sizes[at], span.size);
    PINM_PUBLISH(leaf->tags[at], tag);
    return 1U << at;
}

/* The slow path of an insertion. The recent leaf owns the span's start, and afterwards has room for the whole span. */
enum pinm_index_result pinm_index_make_room(struct pinm_index *index, struct pinm_span span,
                                            struct pinm_span *obstacle);

/* Insertions and removals are not staged together. On an overlap, *obstacle is a range that is in the way. */
static inline __attribute__((always_inline)) enum pinm_index_result pinm_index_stage_insert(
    struct pinm_index *index, struct pinm_span span, uint64_t tag, struct pinm_leaf *hint, struct pinm_span *obstacle) {
    struct pinm_leaf *leaf = pinm_index_leaf(index, span.start, hint);
    if (!leaf || leaf->draft == PINM_LEAF_FULL || span.start + span.size > leaf->high ||
        pinm_leaf_meeting(leaf, span)) {
        enum pinm_index_result result = pinm_index_make_room(index, span, obstacle);
        if (result != PINM_INDEX_DONE) return result;
        leaf = index->recent;
    }
    pinm_leaf_put(leaf, span, tag);
    pinm_index_stage(index, leaf);
    return PINM_INDEX_DONE;
}

static inline void pinm_index_stage_remove(struct pinm_index *index, struct pinm_slot slot) {
    slot.leaf->draft &= ~(1U << slot.at);
    pinm_index_stage(index, slot.leaf);
}

/* Stages the removal of each entry that starts within the span and has any of these bits in its tag. */
void pinm_index_stage_clear(struct pinm_index *index, struct pinm_span span, uint64_t bits);

/* Publishes or discards all that is staged. Lists the tags of the entries that thereby end, and returns how many. */
size_t pinm_index_settle(struct pinm_index *index, bool publish, uint64_t *ended);

/* With nothing staged. Readers see it at once. False on an overlap. */
bool pinm_index_resize(struct pinm_index *index, struct pinm_slot slot, uint64_t size, struct pinm_span *obstacle);

/* No reader may be running. */
void pinm_index_destroy(struct pinm_index *index);

#endif
