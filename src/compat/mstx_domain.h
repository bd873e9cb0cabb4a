/* What every mstx call begins and ends with: its domain, the layer's one lock, and the message for a bad call. The lock
 * comes before the registry's and the trace's. */
#ifndef PINM_COMPAT_MSTX_DOMAIN_H
#define PINM_COMPAT_MSTX_DOMAIN_H

#include <pinmem/compat/mstx.h>

#include "src/compat/mstx_overlaps.h"

struct pinm_mstx_domain {
    pinmem_domain *registry; /* NULL for the global domain, as its handle is */
    const char *name;
    uint64_t creations;
    /* Its callers are known to leave fields uninitialised, and to register heaps that are not real memory. */
    bool careless;
    struct pinm_mstx_overlaps overlaps;
    struct pinm_mstx_domain *next;
};

/* Each of mstx's functions has one, which limits its messages. */
struct pinm_mstx_call {
    const char *name;
    unsigned char complaints[PINMEM_ERR_UNSUPPORTED + 1];
};
#define PINM_MSTX_CALL(variable) static struct pinm_mstx_call variable = {__func__, {0}}

/* Takes the lock and returns the domain. For an unknown handle it complains, and returns NULL without the lock. */
struct pinm_mstx_domain *pinm_mstx_enter(struct pinm_mstx_call *call, mstxDomainHandle_t handle);

/* Prints the thread's last error, unless the status is PINMEM_OK or the call has had it often. Needs the lock. */
void pinm_mstx_complain(struct pinm_mstx_call *call, pinmem_status status);

/* Complains likewise, and gives up the lock. */
void pinm_mstx_leave(struct pinm_mstx_call *call, pinmem_status status);

#endif
