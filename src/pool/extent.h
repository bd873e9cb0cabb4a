/* An extent describes a run of pinned bytes that is in use: one large block, or a slab of small ones.
 *
 * Extents live in ordinary memory and are never returned to malloc or moved between arenas. So a stale pointer to one
 * is always safe to read, which lets a free check any address with no lock. */
#ifndef PINM_POOL_EXTENT_H
#define PINM_POOL_EXTENT_H

#include <stdatomic.h>
#include <stdint.h>

#include "src/os/list.h"

#define PINM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PINM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PINM_LOAD(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define PINM_STORE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
#define PINM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PINM_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PINM_ROUND_UP(value, power_of_two) (((value) + ((power_of_two) - 1)) & ~((size_t)(power_of_two) - 1))

/* Compilers use x86's instruction only when told that the processor has it. Every 64-bit one accepts it. */
#ifdef __x86_64__
#define PINM_PREFETCH_TO_WRITE(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define PINM_PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#endif

#define PINM_KIB ((size_t)1 << 10)
#define PINM_MIB ((size_t)1 << 20)

/* The least size of an extent, and the step of the page map, whatever the system's page size. */
#define PINM_PAGE ((size_t)4096)
#define PINM_SLAB_SLOTS 64

/* Whether a block is the user's, and so what a free must do. */
enum pinm_state {
    PINM_NOT_LIVE = 0,
    PINM_LIVE = 1,       /* a free may cache the block */
    PINM_LIVE_HEAP = 2,  /* a large block that a free returns to the heap */
    PINM_LIVE_NOTED = 3, /* the block has a note, and the state changes only under the arena's lock */
    PINM_LIVE_MASK = 3,
    PINM_CLAIMED = 4, /* not live either: see pinm_block_claim */
};
typedef _Atomic unsigned char pinm_block_state;

/* The atomic fields are read with no lock; the arena's lock guards all other use. */
struct pinm_extent {
    /* The first cache line is all that the heap touches. */
    _Alignas(64) struct pinm_link gap; /* the free bytes that follow this extent, in their bin */
    struct pinm_extent *left, *right;  /* by address, in a ring through the chunk's anchor */
    _Atomic uintptr_t start, end;
    struct pinm_arena *arena;
    uint32_t freed_at; /* when an anchor's chunk fell idle, or a large block was freed; 0 if nobody read the clock */
    uint16_t bin;
    _Atomic unsigned char size_class; /* 0 for a large block */
    pinm_block_state state;           /* of a large block */

    pinm_block_state slots[PINM_SLAB_SLOTS]; /* of a slab's blocks */

    union {
        struct {                      /* a slab's */
            struct pinm_link partial; /* among the arena's slabs that have a vacant slot */
            uint64_t vacant, all;     /* a bit for each slot */
        };
        struct {                /* a large block's, which belong to whoever holds the block */
            size_t repeat_size; /* what was asked for, if it may be cached */
            struct pinm_extent *next_cached;
        };
    };
    struct pinm_note *note;   /* of a large block, while its state says so */
    struct pinm_note **notes; /* likewise of a slab's blocks; allocated when first needed */
};

#endif
