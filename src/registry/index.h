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
 *  - a leaf that gains addresses shows their ranges, then widens its bounds, and only then does the tree lead there;
 *  - a leaf that loses addresses is bypassed by the tree, then narrows its bounds, and only then hides their ranges.
 * A range that is found is therefore right, and a miss is right if the address is within the bounds. */
#ifndef PINM_REGISTRY_INDEX_H
#define PINM_REGISTRY_INDEX_H

#include "src/registry/tree.h"

#define PINM_LEAF_SLOTS 14
#define PINM_LEAF_FULL ((1U << PINM_LEAF_SLOTS) - 1)

/* size is from 1 to INT64_MAX, and start + size is at most PINM_TREE_END. */
struct pinm_span {
    uint64_t start, size;
};

struct pinm_entry {
    struct pinm_span span;
    uint64_t tag;
};

/* Four cache lines that a lookup scans, and two of tags. */
struct pinm_leaf {
    uint64_t state; /* a version, above a bit for each slot that readers see */
    uint64_t low, high;
    unsigned draft;
    bool staged; /* it is on the index's list */
    struct pinm_span spans[PINM_LEAF_SLOTS];
    uint64_t tags[PINM_LEAF_SLOTS];
    struct pinm_leaf *next_staged, *next_free;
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

/* A bit for each slot, in use or not, whose span meets [last - reach, last]. */
static inline unsigned pinm_leaf_scan(const struct pinm_leaf *leaf, uint64_t last, uint64_t reach) {
    unsigned slots = 0;
#pragma GCC unroll 14
    for (int i = PINM_LEAF_SLOTS - 1; i >= 0; i--) {
        slots += slots + (last - PINM_PEEK(leaf->spans[i].start) < PINM_PEEK(leaf->spans[i].size) + reach);
    }
    return slots;
}

static inline bool pinm_leaf_owns(const struct pinm_leaf *leaf, uint64_t address) {
    return PINM_PEEK(leaf->low) <= address && address < PINM_PEEK(leaf->high);
}

/* ThreadSanitizer does not model fences, and gcc says so. It needs none here, since every access is atomic. */
#pragma GCC diagnostic push
#if defined(__SANITIZE_THREAD__) && !defined(__clang__) && __GNUC__ >= 11
#pragma GCC diagnostic ignored "-Wtsan"
#endif

/* For any thread: the published range that holds the address. `tag` may be NULL, which saves a cache miss. */
static inline __attribute__((always_inline)) bool pinm_index_find(const struct pinm_index *index, uint64_t address,
                                                                  struct pinm_span *span, uint64_t *tag) {
    if (address == PINM_TREE_END) return false;
    for (const struct pinm_leaf *leaf; (leaf = pinm_tree_descend(&index->tree, address));) {
        if (tag) {
            __builtin_prefetch(&leaf->tags[0]);
            __builtin_prefetch(&leaf->tags[PINM_LEAF_SLOTS - 1]);
        }
        uint64_t state = PINM_OBSERVE(leaf->state);
        unsigned found = pinm_leaf_scan(leaf, address, 0) & (unsigned)state;
        bool sure;
        if (found) {
            int at = __builtin_ctz(found);
            *span = (struct pinm_span){PINM_PEEK(leaf->spans[at].start), PINM_PEEK(leaf->spans[at].size)};
            if (tag) *tag = PINM_PEEK(leaf->tags[at]);
            sure = address - span->start < span->size; /* it may have shrunk since the scan */
        } else {
            sure = pinm_leaf_owns(leaf, address);
        }
        /* Pairs with PINM_PUBLISH: having seen any store of the writer's, the load below sees its earlier ones. */
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (__builtin_expect(sure && PINM_PEEK(leaf->state) == state, true)) return found;
    }
    return false;
}

#pragma GCC diagnostic pop

/* The rest is for the writer, and sees staged changes. A `hint` is NULL or any leaf of the index, however stale. */

static inline struct pinm_entry pinm_slot_entry(struct pinm_slot slot) {
    return (struct pinm_entry){slot.leaf->spans[slot.at], slot.leaf->tags[slot.at]};
}

/* Readers see it at once. */
static inline void pinm_slot_set_tag(struct pinm_slot slot, uint64_t tag) {
    PINM_PUBLISH(slot.leaf->tags[slot.at], tag);
}

/* Finds a hint for each address and starts to load it, so that the cache misses of a batch overlap. */
void pinm_index_foresee(const struct pinm_index *index, const uint64_t *addresses, size_t count,
                        struct pinm_leaf **hints);

/* The entry that holds the address. */
struct pinm_slot pinm_index_at(struct pinm_index *index, uint64_t address, struct pinm_leaf *hint);

/* The first entry that starts at or after the address. */
struct pinm_slot pinm_index_next(struct pinm_index *index, uint64_t address);

enum pinm_index_result { PINM_INDEX_DONE, PINM_INDEX_OVERLAP, PINM_INDEX_NO_MEMORY };

/* Insertions and removals are not staged together. On an overlap, *obstacle is a range that is in the way. */
enum pinm_index_result pinm_index_stage_insert(struct pinm_index *index, struct pinm_span span, uint64_t tag,
                                               struct pinm_leaf *hint, struct pinm_span *obstacle);
void pinm_index_stage_remove(struct pinm_index *index, struct pinm_slot slot);

/* Stages the removal of each entry that starts within the span and has any of these bits in its tag. */
void pinm_index_stage_clear(struct pinm_index *index, struct pinm_span span, uint64_t bits);

/* Publishes or discards all that is staged. `drop` gets the tag of each entry that thereby ends. */
void pinm_index_settle(struct pinm_index *index, bool publish, void (*drop)(struct pinm_index *index, uint64_t tag));

/* With nothing staged. Readers see it at once. False on an overlap. */
bool pinm_index_resize(struct pinm_index *index, struct pinm_slot slot, uint64_t size, struct pinm_span *obstacle);

/* No reader may be running. */
void pinm_index_destroy(struct pinm_index *index);

#endif
