#include "src/pool/arena.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

_Static_assert(offsetof(struct pinm_extent, slots) == 64 && sizeof(struct pinm_extent) == 192, "three cache lines");

/* Each batch is twice the last, up to a huge page: with a million blocks, misses in the TLB are half the time. */
#define ARENA_LEAST_BATCH (8 * PINM_KIB)
#define ARENA_MOST_BATCH (2 * PINM_MIB)

struct pinm_extent_batch {
    struct pinm_extent_batch *next;
    size_t bytes, count;
    struct pinm_extent extents[];
};

struct pinm_arena *pinm_arena_create(struct pinmem_pool *pool, uint32_t cache_index) {
    struct pinm_arena *arena = aligned_alloc(_Alignof(struct pinm_arena), sizeof *arena);
    if (!arena) return NULL;
    *arena = (struct pinm_arena){.pool = pool, .cache_index = cache_index};
    pinm_lock_init(&arena->lock);
    pinm_heap_init(&arena->heap);
    for (size_t size_class = 0; size_class < PINM_CLASSES; size_class++) pinm_list_init(&arena->partial[size_class]);
    return arena;
}

void pinm_arena_free(struct pinm_arena *arena) {
    for (struct pinm_extent_batch *batch = arena->batches, *next; batch; batch = next) {
        next = batch->next;
        for (size_t i = 0; i < batch->count; i++) free(batch->extents[i].notes);
        free(batch);
    }
    free(arena);
}

bool pinm_arena_post(struct pinm_arena *arena, struct pinm_extent *extent) {
    pinm_spin_lock(&arena->inbox_lock);
    size_t count = PINM_LOAD(arena->inbox_count);
    if (count < PINM_INBOX) {
        arena->inbox[count] = extent;
        PINM_STORE(arena->inbox_count, count + 1);
    }
    pinm_spin_unlock(&arena->inbox_lock);
    return count < PINM_INBOX;
}

void pinm_arena_collect(struct pinm_arena *arena) {
    struct pinm_extent *posted[PINM_INBOX];
    pinm_spin_lock(&arena->inbox_lock);
    size_t count = PINM_LOAD(arena->inbox_count);
    memcpy(posted, arena->inbox, count * sizeof(struct pinm_extent *));
    PINM_STORE(arena->inbox_count, 0);
    pinm_spin_unlock(&arena->inbox_lock);
    /* Each is in another processor's cache, and fetching them together hides most of that. */
    for (size_t i = 0; i < count; i++) PINM_PREFETCH_TO_WRITE(posted[i]);
    for (size_t i = 0; i < count; i++) pinm_arena_put_large(arena, posted[i], posted[i]->freed_at);
}

static bool arena_add_spares(struct pinm_arena *arena) {
    size_t bytes = arena->batches ? PINM_MIN(2 * arena->batches->bytes, ARENA_MOST_BATCH) : ARENA_LEAST_BATCH;
    struct pinm_extent_batch *batch =
        aligned_alloc(bytes == ARENA_MOST_BATCH ? bytes : _Alignof(struct pinm_extent), bytes);
    if (!batch) return false;
    if (bytes == ARENA_MOST_BATCH) (void)madvise(batch, bytes, MADV_HUGEPAGE);
    memset(batch, 0, bytes);
    batch->bytes = bytes;
    batch->count = (bytes - sizeof *batch) / sizeof *batch->extents;
    batch->next = arena->batches;
    arena->batches = batch;
    for (size_t i = batch->count; i-- > 0;) {
        batch->extents[i].arena = arena;
        batch->extents[i].right = arena->heap.spare;
        arena->heap.spare = &batch->extents[i];
    }
    return true;
}

/* A full slab is a whole number of pages with no byte left over, and at most 64 KiB. A shorter one makes use of a gap
 * that would otherwise leave the pool to grow. */
static struct pinm_extent *arena_cut_slab(struct pinm_arena *arena, struct pinm_shape shape, bool thorough) {
    size_t size = shape.size * (shape.size <= PINM_KIB ? PINM_SLAB_SLOTS : PINM_SLAB_SLOTS / 4);
    struct pinm_extent *owner = pinm_heap_find(&arena->heap, size + PINM_PAGE - PINM_GRAIN);
    if (!owner) owner = pinm_heap_find_aligned(&arena->heap, PINM_PAGE, PINM_PAGE, thorough);
    if (!owner) return NULL;
    uintptr_t start = pinm_gap_aligned_start(owner, PINM_PAGE);
    size = PINM_MIN(size, (PINM_LOAD(owner->right->start) - start) / PINM_PAGE * PINM_PAGE);

    struct pinm_extent *slab = pinm_heap_carve(&arena->heap, owner, start, start + size);
    PINM_STORE(slab->size_class, (unsigned char)shape.size_class);
    slab->vacant = slab->all = ~UINT64_C(0) >> (PINM_SLAB_SLOTS - size / shape.size);
    pinm_list_append(&arena->partial[shape.size_class], &slab->partial);
    for (uintptr_t at = start; at < start + size; at += PINM_PAGE) pinm_map_set(at, PINM_FINE, slab);
    return slab;
}

size_t pinm_arena_take_slots(struct pinm_arena *arena, struct pinm_extent *slab, pinm_block_state **states,
                             size_t most) {
    size_t count = (size_t)__builtin_popcountl(slab->vacant);
    count = PINM_MIN(count, most);
    for (size_t i = count; i-- > 0; slab->vacant &= slab->vacant - 1) {
        states[i] = &slab->slots[__builtin_ctzl(slab->vacant)];
    }
    if (count && !slab->vacant) pinm_list_remove(&slab->partial);
    arena->blocks_out += count;
    arena->bytes_out += count * pinm_classes.size[PINM_LOAD(slab->size_class)];
    return count;
}

enum pinm_taken pinm_arena_take(struct pinm_arena *arena, struct pinm_shape shape, bool thorough,
                                struct pinm_block *block) {
    struct pinm_link *partial = &arena->partial[shape.size_class];
    if (pinm_list_empty(partial) && !arena->heap.spare && !arena_add_spares(arena)) return PINM_NO_METADATA;

    if (shape.size_class) {
        if (pinm_list_empty(partial) && !arena_cut_slab(arena, shape, thorough)) return PINM_NO_ROOM;
        struct pinm_extent *slab = PINM_ITEM_OF(partial->next, struct pinm_extent, partial);
        *block = (struct pinm_block){slab, (size_t)__builtin_ctzl(slab->vacant)};
        pinm_block_state *state;
        pinm_arena_take_slots(arena, slab, &state, 1);
        return PINM_TAKEN;
    }

    struct pinm_extent *owner = pinm_heap_find_aligned(&arena->heap, shape.size, shape.alignment, thorough);
    if (!owner) return PINM_NO_ROOM;
    *block = (struct pinm_block){pinm_arena_take_large(arena, owner, shape), 0};
    return PINM_TAKEN;
}

void pinm_arena_put(struct pinm_arena *arena, struct pinm_block block, uint32_t freed_at) {
    struct pinm_extent *slab = block.extent;
    size_t size_class = PINM_LOAD(slab->size_class);
    if (!size_class) {
        pinm_arena_put_large(arena, block.extent, freed_at);
        return;
    }
    arena->blocks_out--;
    arena->bytes_out -= pinm_classes.size[size_class];
    if (!slab->vacant) pinm_list_append(&arena->partial[size_class], &slab->partial);
    slab->vacant |= UINT64_C(1) << block.slot;
    if (slab->vacant != slab->all) return;
    pinm_list_remove(&slab->partial);
    PINM_STORE(slab->size_class, 0);
    pinm_heap_release(&arena->heap, slab, freed_at);
}

void pinm_arena_each_live(struct pinm_arena *arena, void (*visit)(struct pinm_block block, void *context),
                          void *context) {
    for (struct pinm_extent_batch *batch = arena->batches; batch && arena->blocks_out; batch = batch->next) {
        for (size_t i = 0; i < batch->count; i++) {
            struct pinm_block block = {&batch->extents[i], 0};
            for (size_t slots = PINM_LOAD(block.extent->size_class) ? PINM_SLAB_SLOTS : 1; block.slot < slots;
                 block.slot++) {
                if (pinm_block_is_live(block)) visit(block, context);
            }
        }
    }
}
