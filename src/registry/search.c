#include "src/registry/search.h"

/* A reader's vector loads race with the writer's stores, which ThreadSanitizer would report. On x86-64 each aligned
 * word of them is still read whole and in order with other loads, which is all that an atomic load would give. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SEARCH_NO_VECTORS
#endif
#endif
#if !defined(__x86_64__) || defined(__SANITIZE_THREAD__)
#define SEARCH_NO_VECTORS
#endif

#define SEARCH_INLINE static inline __attribute__((always_inline))

/* A bit for each slot, in use or not, for which last - start < size + reach, without sign. Higher bits are arbitrary.
 * That is whether its range meets [last - reach, last]: no size has the top bit, so the sum cannot wrap. */
typedef unsigned search_scan(const struct pinm_leaf *leaf, uint64_t last, uint64_t reach);

/* How many keys of a group, after the first, are not above the address. */
typedef size_t search_group(const uint64_t *keys, uint64_t address);

SEARCH_INLINE size_t search_branch(const struct pinm_branch *branch, uint64_t address, search_group *search) {
    /* The top branch often has a single group, and the CPU soon learns whether it does. */
    if (PINM_PEEK(branch->heads[1]) == PINM_TREE_END) return search(branch->keys, address);
    size_t group = search(branch->heads, address) * PINM_TREE_GROUP;
    __builtin_prefetch(&branch->children[group]);
    return group + search(&branch->keys[group], address);
}

SEARCH_INLINE void search_trace(const struct pinm_tree *tree, uint64_t address, struct pinm_tree_path *path,
                                search_group *search) {
    struct pinm_branch *branch = pinm_tree_top(tree->root);
    for (unsigned level = path->height = pinm_tree_height(tree->root); level; level--) {
        path->branch[level] = branch;
        path->child[level] = (unsigned)search_branch(branch, address, search);
        branch = branch->children[path->child[level]];
    }
}

SEARCH_INLINE struct pinm_leaf *search_descend(const struct pinm_tree *tree, uint64_t address, search_group *search) {
    uintptr_t root = PINM_OBSERVE(tree->root);
    void *node = pinm_tree_top(root);
    for (unsigned level = pinm_tree_height(root); level; level--) {
        const struct pinm_branch *branch = node;
        node = PINM_OBSERVE(branch->children[search_branch(branch, address, search)]);
    }
    return node;
}

/* Level by level, so that the loads for different addresses are in flight together. */
SEARCH_INLINE void search_descend_all(const struct pinm_tree *tree, const uint64_t *addresses, size_t count,
                                      struct pinm_leaf **leaves, search_group *search) {
    uintptr_t root = PINM_OBSERVE(tree->root);
    for (size_t i = 0; i < count; i++) leaves[i] = pinm_tree_top(root);
    for (unsigned level = pinm_tree_height(root); level; level--) {
        for (size_t i = 0; i < count; i++) {
            const struct pinm_branch *branch = (void *)leaves[i];
            leaves[i] = PINM_OBSERVE(branch->children[search_branch(branch, addresses[i], search)]);
            __builtin_prefetch(leaves[i]);
        }
    }
}

/* ThreadSanitizer does not model fences, and gcc says so. It needs none here, since every access is atomic. */
#pragma GCC diagnostic push
#if defined(__SANITIZE_THREAD__) && !defined(__clang__) && __GNUC__ >= 11
#pragma GCC diagnostic ignored "-Wtsan"
#endif

SEARCH_INLINE struct pinm_span search_find(const struct pinm_tree *tree, uint64_t address, uint64_t *tag,
                                           search_group *search, search_scan *scan) {
    for (struct pinm_leaf *leaf; address != PINM_TREE_END && (leaf = search_descend(tree, address, search));) {
        if (tag) pinm_leaf_prefetch(leaf, offsetof(struct pinm_leaf, tags));
        uint64_t state = PINM_OBSERVE(leaf->state);
        unsigned found = scan(leaf, address, 0) & (unsigned)state & PINM_LEAF_FULL;
        struct pinm_span span = {0, 0};
        bool sure;
        if (found) {
            unsigned at = (unsigned)__builtin_ctz(found);
            span = pinm_leaf_span(leaf, at);
            if (tag) *tag = PINM_PEEK(leaf->tags[at]);
            sure = address - span.start < span.size; /* it may have shrunk since the scan */
        } else {
            sure = pinm_leaf_owns(leaf, address);
        }
        /* Pairs with PINM_PUBLISH: having seen any store of the writer's, the load below sees its earlier ones. */
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (__builtin_expect(sure && PINM_PEEK(leaf->state) == state, true)) return span;
    }
    return (struct pinm_span){0, 0};
}

#pragma GCC diagnostic pop

/* Defines search_`name` from that version's three comparisons. */
// NOLINTBEGIN(bugprone-macro-parentheses): `target` is an attribute
#define SEARCH_DEFINE(name, target, search, scan, below)                                                               \
    target static struct pinm_span search_find_##name(const struct pinm_tree *tree, uint64_t address, uint64_t *tag) { \
        return tag ? search_find(tree, address, tag, search, scan) : search_find(tree, address, NULL, search, scan);   \
    }                                                                                                                  \
    target static struct pinm_leaf *search_descend_##name(const struct pinm_tree *tree, uint64_t address) {            \
        return pinm_leaf_prefetch(search_descend(tree, address, search), 0);                                           \
    }                                                                                                                  \
    target static void search_descend_all_##name(const struct pinm_tree *tree, const uint64_t *addresses,              \
                                                 size_t count, struct pinm_leaf **leaves) {                            \
        search_descend_all(tree, addresses, count, leaves, search);                                                    \
    }                                                                                                                  \
    target static void search_trace_##name(const struct pinm_tree *tree, uint64_t address,                             \
                                           struct pinm_tree_path *path) {                                              \
        search_trace(tree, address, path, search);                                                                     \
    }                                                                                                                  \
    target static unsigned search_meeting_##name(const struct pinm_leaf *leaf, struct pinm_span span) {                \
        return scan(leaf, span.start + span.size - 1, span.size - 1) & leaf->draft;                                    \
    }                                                                                                                  \
    static const struct pinm_search search_##name = {search_find_##name,        search_descend_##name,                 \
                                                     search_descend_all_##name, search_trace_##name,                   \
                                                     search_meeting_##name,     below}
// NOLINTEND(bugprone-macro-parentheses)

static inline size_t search_group_portable(const uint64_t *keys, uint64_t address) {
    size_t at = 0;
#pragma GCC unroll 7
    for (size_t i = 1; i < PINM_TREE_GROUP; i++) at += PINM_PEEK(keys[i]) <= address;
    return at;
}

static inline unsigned search_scan_portable(const struct pinm_leaf *leaf, uint64_t last, uint64_t reach) {
    unsigned slots = 0;
#pragma GCC unroll 14
    for (int i = PINM_LEAF_SLOTS - 1; i >= 0; i--) {
        slots += slots + (last - PINM_PEEK(leaf->starts[i]) < PINM_PEEK(leaf->sizes[i]) + reach);
    }
    return slots;
}

static unsigned search_below_portable(const struct pinm_leaf *leaf, uint64_t address) {
    unsigned slots = 0;
#pragma GCC unroll 14
    for (int i = PINM_LEAF_SLOTS - 1; i >= 0; i--) slots += slots + (leaf->starts[i] < address);
    return slots & leaf->draft;
}

SEARCH_DEFINE(portable, , search_group_portable, search_scan_portable, search_below_portable);

const struct pinm_search *pinm_search = &search_portable;

#ifndef SEARCH_NO_VECTORS
#include <immintrin.h>

#define SEARCH_AVX2 __attribute__((target("avx2,bmi,popcnt")))
#define SEARCH_AVX512 __attribute__((target("avx512f,avx512dq,bmi,popcnt")))

/* AVX2 compares only with sign. Flipping the top bit of both sides makes up for that. */
SEARCH_AVX2 static inline __m256i search_flipped(uint64_t value) {
    return _mm256_set1_epi64x((long long)value ^ INT64_MIN);
}

SEARCH_AVX2 static inline __m256i search_load(const uint64_t *words, size_t vector) {
    return _mm256_load_si256((const __m256i *)words + vector);
}

SEARCH_AVX2 static inline unsigned search_greater(__m256i left, __m256i right) {
    return (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(left, right)));
}

SEARCH_AVX2 static inline size_t search_group_avx2(const uint64_t *keys, uint64_t address) {
    __m256i flipped = search_flipped(address);
    __m256i low = _mm256_cmpgt_epi64(_mm256_xor_si256(search_load(keys, 0), search_flipped(0)), flipped);
    __m256i high = _mm256_cmpgt_epi64(_mm256_xor_si256(search_load(keys, 1), search_flipped(0)), flipped);
    /* The first key is left out, so that the answer is in range even if the keys are changing. */
    return (size_t)__builtin_popcount(
        ~(unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_packs_epi32(low, high))) & 0xfe);
}

SEARCH_AVX2 static inline unsigned search_scan_avx2(const struct pinm_leaf *leaf, uint64_t last, uint64_t reach) {
    unsigned slots = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        slots |= search_greater(_mm256_add_epi64(search_flipped(reach), search_load(leaf->sizes, i)),
                                _mm256_sub_epi64(search_flipped(last), search_load(leaf->starts, i)))
                 << 4 * i;
    }
    return slots;
}

SEARCH_AVX2 static unsigned search_below_avx2(const struct pinm_leaf *leaf, uint64_t address) {
    unsigned slots = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        slots |=
            search_greater(search_flipped(address), _mm256_xor_si256(search_load(leaf->starts, i), search_flipped(0)))
            << 4 * i;
    }
    return slots & leaf->draft;
}

SEARCH_DEFINE(avx2, SEARCH_AVX2, search_group_avx2, search_scan_avx2, search_below_avx2);

SEARCH_AVX512 static inline __m512i search_spread(uint64_t value) {
    return _mm512_set1_epi64((long long)value);
}

SEARCH_AVX512 static inline size_t search_group_avx512(const uint64_t *keys, uint64_t address) {
    return (size_t)__builtin_popcountll(
        _cvtmask8_u32(_mm512_mask_cmpge_epu64_mask(0xfe, search_spread(address), _mm512_load_si512(keys))));
}

SEARCH_AVX512 static inline unsigned search_scan_avx512(const struct pinm_leaf *leaf, uint64_t last, uint64_t reach) {
    __mmask8 halves[2];
#pragma GCC unroll 2
    for (size_t i = 0; i < 2; i++) {
        halves[i] =
            _mm512_cmplt_epu64_mask(_mm512_sub_epi64(search_spread(last), _mm512_load_si512(&leaf->starts[8 * i])),
                                    _mm512_add_epi64(search_spread(reach), _mm512_load_si512(&leaf->sizes[8 * i])));
    }
    return _cvtmask16_u32(_mm512_kunpackb(halves[1], halves[0]));
}

SEARCH_DEFINE(avx512, SEARCH_AVX512, search_group_avx512, search_scan_avx512, search_below_avx2);
#endif

const struct pinm_search *pinm_search_version(unsigned which) {
#ifndef SEARCH_NO_VECTORS
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("popcnt");
    if (which == 1 && avx2) return &search_avx2;
    /* It uses no VBMI2. That tells the CPUs that run wide vectors at full speed from those that lower their clock. */
    if (which == 2 && avx2 && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi2"))
        return &search_avx512;
#endif
    return which == 0 ? &search_portable : NULL;
}

__attribute__((constructor(101))) static void search_choose(void) {
    for (unsigned which = 1; pinm_search_version(which); which++) {
        __atomic_store_n(&pinm_search, pinm_search_version(which), __ATOMIC_RELAXED);
    }
}
