/* Buffers for copies of other nodes' bytes. A group that pins takes them from a pool of its own. */
#ifndef PINM_GRP_STAGING_H
#define PINM_GRP_STAGING_H

#include <stdatomic.h>

#include <pinmem/grp.h>
#include <pinmem/pool.h>

struct pinm_staging {
    const pinmem_grp *grp;
    pinmem_pool *pool;     /* NULL if the group does not pin */
    _Atomic(void *) spare; /* then the last large buffer, which is kept to save faulting its pages in again */
    _Atomic size_t live_bytes;
};

pinmem_status pinm_staging_init(struct pinm_staging *staging, const pinmem_grp *grp);
void pinm_staging_destroy(struct pinm_staging *staging);

pinmem_status pinm_staging_take(struct pinm_staging *staging, size_t size, void **buffer);

/* After a failure the buffer is still the caller's. */
pinmem_status pinm_staging_give(struct pinm_staging *staging, void *buffer, size_t size);

#endif
