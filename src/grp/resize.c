/* pinmem_grp_set_localsize. The new memory goes in an unused part of the node's file, with a vote after each step that
 * can fail, and only then is the old part emptied. Each rank reserves its own pages, which puts them on its NUMA node.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <pinmem/pin.h>

#include "src/grp/cluster.h"
#include "src/grp/list.h"
#include "src/grp/remote.h"
#include "src/grp/table.h"
#include "src/os/error.h"
#include "src/os/memory.h"
#include "src/pool/pins.h"

#define RESIZE_MOST_BYTES (UINT64_C(1) << 60)
#define RESIZE_STEP (UINT64_C(256) << 20)
#define RESIZE_TRUSTED (UINT64_C(1) << 20) /* too little to be worth reading /proc for */

static uint64_t resize_round(uint64_t bytes) {
    uint64_t page = (uint64_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

/* The part of the file that this rank answers for: the pages that begin in its bytes. */
static struct pinm_range resize_own_pages(const pinmem_grp *grp, const struct pinm_grp_memory *memory) {
    uint64_t start = memory->file_offset + memory->places[grp->me];
    return (struct pinm_range){resize_round(start),
                               resize_round(start + memory->offsets[grp->me + 1] - memory->offsets[grp->me])};
}

/* Reserving more than there is would not fail, but call the out-of-memory killer. */
static pinmem_status resize_check_room(uint64_t bytes) {
    uint64_t available = bytes > RESIZE_TRUSTED ? pinm_memory_read("").available : UINT64_MAX;
    if (bytes <= available) return PINMEM_OK;
    return PINM_FAIL(PINMEM_ERR_NO_MEMORY,
                     "the group needs %s more on this node, and %s is available; ask for less, or first drop the old "
                     "memory with a size of 0",
                     PINM_SIZE(bytes), PINM_SIZE(available));
}

/* On entry `places` holds the ranks' sizes. Every rank comes to the same verdict. */
static pinmem_status resize_lay_out(const pinmem_grp *grp, struct pinm_grp_memory *memory) {
    memory->doubles = true;
    for (int rank = 0; rank < grp->n; rank++) {
        uint64_t size = memory->places[rank];
        if (size > RESIZE_MOST_BYTES - memory->total) {
            return PINM_FAIL(PINMEM_ERR_NO_MEMORY, "rank %d asks for %s, which no machine has; ask for less", rank,
                             PINM_SIZE(size));
        }
        memory->doubles &= size % sizeof(double) == 0;
        memory->places[rank] = memory->total;
        memory->offsets[rank + 1] = memory->total += size;
    }
    memory->bytes = grp->cluster ? pinm_cluster_place(grp, memory) : memory->total;
    const struct pinm_grp_memory *old = &grp->memory;
    memory->file_offset = memory->bytes <= old->file_offset ? 0 : resize_round(old->file_offset + old->bytes);
    return PINMEM_OK;
}

static pinmem_status resize_reserve(pinmem_grp *grp, struct pinm_grp_memory *memory) {
    pinmem_status status = PINMEM_OK;
    for (struct pinm_range left = resize_own_pages(grp, memory); !status && !pinm_range_empty(left);
         left.start += RESIZE_STEP) {
        uint64_t bytes = left.end - left.start;
        status = resize_check_room(bytes);
        if (!status)
            status = pinm_control_reserve(grp->node.data_fd, left.start, bytes < RESIZE_STEP ? bytes : RESIZE_STEP);
    }
    if (status || !memory->bytes) return status;
    void *base =
        mmap(NULL, memory->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, grp->node.data_fd, (off_t)memory->file_offset);
    if (base == MAP_FAILED) return pinm_control_errno("map the group's memory");
    memory->base = base;
    return PINMEM_OK;
}

static pinmem_status resize_pin(const pinmem_grp *grp, struct pinm_grp_memory *memory) {
    if (!grp->pins || !memory->bytes) return PINMEM_OK;
    pinmem_status status = pinmem_pin(memory->base, memory->bytes);
    memory->pinned = !status;
    if (status) pinm_error_set("%s; or open the group with PINMEM_GRP_NO_PIN", pinmem_last_error());
    return status;
}

void pinm_grp_memory_drop(struct pinm_grp_memory *memory) {
    /* If the runtime will not let go, or the caller has a pin inside, the mapping stays, so that nothing else comes to
     * lie in a registered range. */
    bool unpinned =
        !memory->pinned || (pinmem_unpin(memory->base, memory->bytes) == PINMEM_OK && !pinm_pins_hold(memory->base));
    if (memory->base && unpinned) munmap(memory->base, memory->bytes);
    free(memory->offsets);
    *memory = (struct pinm_grp_memory){0};
}

static pinmem_status resize_vote(pinmem_grp *grp, pinmem_status status) {
    return pinm_grp_vote(grp, PINM_CALL_RESIZE_STEP, status, 0, NULL);
}

/* Another rank's device may be reading pages that were in use, until that rank has unpinned them. */
static void resize_discard(pinmem_grp *grp, struct pinm_grp_memory *memory, bool was_in_use) {
    struct pinm_range pages = resize_own_pages(grp, memory);
    if (memory->window) grp->wire.calls->hide(&grp->wire, memory->window);
    pinm_grp_memory_drop(memory);
    if (was_in_use) (void)resize_vote(grp, PINMEM_OK);
    if (pinm_range_empty(pages)) return;
    (void)fallocate(grp->node.data_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)pages.start,
                    (off_t)(pages.end - pages.start));
}

pinmem_status pinmem_grp_set_localsize(pinmem_grp *grp, size_t bytes) {
    pinmem_status status = pinm_grp_check_caller(grp);
    if (status) return status;
    struct pinm_grp_memory memory = {.offsets = calloc(2 * (size_t)grp->n + 1, sizeof(uint64_t))};
    if (!memory.offsets) return pinm_grp_vote(grp, PINM_CALL_RESIZE, PINM_FAIL_METADATA("the ranks' sizes"), 0, NULL);
    memory.places = memory.offsets + grp->n + 1;
    status = pinm_grp_vote(grp, PINM_CALL_RESIZE, pinm_grp_check_idle(grp, PINM_CALL_RESIZE), bytes, memory.places);
    if (!status) status = resize_lay_out(grp, &memory);
    if (!status) status = resize_vote(grp, grp->node.rank ? PINMEM_OK : resize_check_room(memory.bytes));
    if (status) {
        free(memory.offsets);
        return status;
    }
    status = resize_vote(grp, resize_reserve(grp, &memory));
    if (!status) status = resize_vote(grp, resize_pin(grp, &memory));
    if (!status && grp->cluster) status = pinm_cluster_expose(grp, &memory);
    if (!status) {
        struct pinm_grp_memory old = grp->memory;
        pinm_grp_list_lock();
        grp->memory = memory;
        pinm_grp_list_unlock();
        memory = old;
        pinm_table_renew(&grp->node, ++grp->epoch);
        if (grp->cluster) pinm_remote_renew(grp);
    }
    resize_discard(grp, &memory, !status);
    return status;
}
