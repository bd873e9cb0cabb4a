#include "src/pool/growth.h"

#include <pinmem/backends/host/map.h>

#include "src/pool/budget.h"
#include "src/pool/chunk.h"

/* A share of the pool, which bounds both the waste and the number of calls to the backend. A small pool takes a larger
 * share, until it gets to huge pages. So does one whose blocks are large, since a chunk for each could never merge. */
static size_t growth_step(size_t pinned, size_t need) {
    size_t least = PINM_MIN(PINM_MAX(pinned / 4, 256 * PINM_KIB), 2 * PINM_MIB);
    size_t share = PINM_MAX(pinned / 64, PINM_MIN(8 * need, pinned / 16));
    return PINM_MIN(PINM_MAX(share, least), 512 * PINM_MIB);
}

size_t pinm_growth_size(const struct pinmem_pool *pool, size_t need, size_t released) {
    size_t page = pinm_classes.page_size, huge = pinmem_host_huge_page_size(), overhead = pinm_chunk_overhead();
    /* A chunk that replaces others is at least their sum, so the pool settles. Its block is likely to grow again. */
    size_t size = PINM_MAX(need + PINM_MIN(need, released) / 8, released);
    /* A whole number of such blocks leaves nothing over if more of them come. */
    size = PINM_MAX(size, growth_step(pool->charged, need) / need * need);
    size_t rounded = PINM_ROUND_UP(size + overhead, huge) - overhead;
    size = rounded - size <= size / 32 ? rounded : PINM_ROUND_UP(size, page);

    /* Half of what the process may still pin is left for its other pools. */
    size_t room = PINM_MIN(pinm_budget_room(pool), pinm_budget_room(NULL) / 2) / page * page;
    return room > need + overhead ? PINM_MIN(size, room - overhead) : need;
}

bool pinm_growth_takes_limit(const struct pinmem_pool *pool, size_t need) {
    return pinm_chunk_overhead() && !pool->charged && pool->limit % need == 0 && pool->limit / need <= 8;
}
