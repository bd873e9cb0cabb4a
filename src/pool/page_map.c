#include "src/pool/page_map.h"

#include <pinmem/backends/host/map.h>

#define MAP_LEAF_BYTES ((PINM_MAP_LEAF_PAGES + (PINM_MAP_LEAF_SPAN >> PINM_COARSE)) * sizeof(pinm_map_entry))

_Atomic(pinm_map_entry *) pinm_map_root[1 << (PINM_MAP_BITS - PINM_MAP_LEAF_BITS)];

static struct pinm_extent map_nothing;

bool pinm_map_prepare(uintptr_t start, size_t size, bool dense) {
    uintptr_t last = start + size - 1;
    if (last >> PINM_MAP_BITS) return false;
    for (uintptr_t i = start >> PINM_MAP_LEAF_BITS; i <= last >> PINM_MAP_LEAF_BITS; i++) {
        if (atomic_load_explicit(&pinm_map_root[i], memory_order_acquire)) continue;
        pinm_map_entry *none = NULL;
        pinm_map_entry *leaf = (void *)pinmem_host_map(0, MAP_LEAF_BYTES, dense ? 0 : PINMEM_NO_HUGE_PAGES);
        if (!leaf) return false;
        for (size_t cell = PINM_MAP_LEAF_PAGES; cell < MAP_LEAF_BYTES / sizeof *leaf; cell++)
            PINM_STORE(leaf[cell], &map_nothing);
        /* Release: pairs with the acquires above and in pinm_map_leaf. */
        if (!atomic_compare_exchange_strong(&pinm_map_root[i], &none, leaf)) munmap(leaf, MAP_LEAF_BYTES);
    }
    return true;
}

void pinm_map_clear_coarse(uintptr_t start, size_t size) {
    for (uintptr_t cell = start >> PINM_COARSE; cell < (start + size) >> PINM_COARSE; cell++) {
        pinm_map_set(cell << PINM_COARSE, PINM_COARSE, &map_nothing);
    }
}

void pinm_map_discard(uintptr_t start, size_t size) {
    /* Only whole pages of entries: the others are shared with the neighbouring chunks. */
    size_t step = (size_t)sysconf(_SC_PAGESIZE) / sizeof(pinm_map_entry);
    uintptr_t end = (start + size) / PINM_PAGE / step * step;
    for (uintptr_t page = PINM_ROUND_UP(start / PINM_PAGE, step), next; page < end; page = next) {
        next = PINM_MIN(end, PINM_ROUND_UP(page + 1, PINM_MAP_LEAF_PAGES));
        pinm_map_entry *leaf = PINM_LOAD(pinm_map_root[page / PINM_MAP_LEAF_PAGES]);
        (void)madvise(&leaf[page % PINM_MAP_LEAF_PAGES], (next - page) * sizeof *leaf, MADV_DONTNEED);
    }
}

void pinm_map_free(void) {
    for (size_t i = 0; i < sizeof pinm_map_root / sizeof *pinm_map_root; i++) {
        pinm_map_entry *leaf = PINM_LOAD(pinm_map_root[i]);
        if (!leaf) continue;
        PINM_STORE(pinm_map_root[i], NULL);
        munmap(leaf, MAP_LEAF_BYTES);
    }
}
