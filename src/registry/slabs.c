#include "src/registry/slabs.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SLAB_HUGE_PAGE ((size_t)2 << 20)

/* The first line of a slab. */
struct pinm_slab {
    struct pinm_slab *next;
    size_t size;
};

/* A lookup in a large index would otherwise miss the TLB as well as the cache. */
static void *slab_map_huge_page(void) {
    char *mapped = mmap(NULL, 2 * SLAB_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    size_t lead = -(uintptr_t)mapped % SLAB_HUGE_PAGE;
    if (lead) munmap(mapped, lead);
    munmap(mapped + lead + SLAB_HUGE_PAGE, SLAB_HUGE_PAGE - lead);
    madvise(mapped + lead, SLAB_HUGE_PAGE, MADV_HUGEPAGE);
    return mapped + lead;
}

void *pinm_slabs_take(struct pinm_slabs *slabs, size_t size) {
    if (slabs->left < size) {
        size_t third = slabs->bytes / 3 / size * size;
        size_t bytes = slabs->bytes >= 2 * SLAB_HUGE_PAGE ? SLAB_HUGE_PAGE : PINM_SLAB_LINE + size + third;
        struct pinm_slab *slab = bytes == SLAB_HUGE_PAGE ? slab_map_huge_page() : aligned_alloc(PINM_SLAB_LINE, bytes);
        if (!slab) return NULL;
        *slab = (struct pinm_slab){slabs->newest, bytes};
        *slabs = (struct pinm_slabs){slab, (char *)slab + PINM_SLAB_LINE, bytes - PINM_SLAB_LINE, slabs->bytes + bytes};
    }
    slabs->left -= size;
    slabs->next += size;
    return slabs->next - size;
}

void pinm_slabs_destroy(struct pinm_slabs *slabs) {
    for (struct pinm_slab *slab = slabs->newest, *next; slab; slab = next) {
        next = slab->next;
        if (slab->size == SLAB_HUGE_PAGE) {
            munmap(slab, slab->size);
        } else {
            free(slab);
        }
    }
    *slabs = (struct pinm_slabs){0};
}
