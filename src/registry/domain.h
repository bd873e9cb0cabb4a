/* A domain, and what the registry's calls share.
 *
 * Lock order: the list of domains, then one domain. A layer above takes its own lock before either. */
#ifndef PINM_REGISTRY_DOMAIN_H
#define PINM_REGISTRY_DOMAIN_H

#include <pthread.h>

#include "src/os/error.h"
#include "src/registry/observer.h"
#include "src/registry/span.h"
#include "src/registry/table.h"

/* The global domain starts as all zeroes, so that it works in any constructor. A closed domain's memory is kept for
 * another, so that a late call on it gets an error instead of reading freed memory. */
struct pinmem_domain {
    struct pinm_table regions;
    struct pinm_table heaps;
    pthread_mutex_t lock; /* for every change, and every read but pinm_index_find */
    bool ready;           /* it is open, and no fork is under way */
    bool keeps_sites;
    const struct pinm_observer *observer;
    void *observed_as;
    struct pinm_entry recent_heap; /* spares a search for the heap of each batch; its tag is 0 for none */

    /* The list's lock guards these. The name changes only under both locks, and is NULL for the global domain. */
    char *name;
    uint64_t opens;
    struct pinmem_domain *next_in_bucket, *next_made;
};

extern struct pinmem_domain pinm_global_domain;

static inline struct pinmem_domain *pinm_domain(pinmem_domain *domain) {
    return domain ? domain : &pinm_global_domain;
}

/* Readies the locked domain, or unlocks it and fails if it is closed. */
pinmem_status pinm_domain_enter_unready(struct pinmem_domain *domain);

/* Locks the domain, unless it fails. */
static inline pinmem_status pinm_domain_enter(struct pinmem_domain *domain) {
    pthread_mutex_lock(&domain->lock);
    return __builtin_expect(domain->ready, true) ? PINMEM_OK : pinm_domain_enter_unready(domain);
}

static inline pinmem_status pinm_domain_leave(struct pinmem_domain *domain, pinmem_status status) {
    pthread_mutex_unlock(&domain->lock);
    return status;
}

/* Steps through the open domains, from the global one, and copies the name. The one returned is not held open: it may
 * be closed, and even become another, at any time. */
struct pinmem_domain *pinm_domain_after(struct pinmem_domain *domain, char name[PINMEM_NAME_MAX + 1]);

/* Whether it has this name now. That of the global domain is "". */
bool pinm_domain_is_named(struct pinmem_domain *domain, const char *name);

/* A copy to be freed, or NULL for NULL and "". */
pinmem_status pinm_name_copy(const char *name, char **copy);

static inline pinmem_status pinm_access_fail_unknown(unsigned access) {
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "unknown access 0x%x; combine PINMEM_ACCESS_READ and PINMEM_ACCESS_WRITE",
                     access);
}

static inline pinmem_status pinm_region_fail_missed(const void *address) {
    pinm_error_set_later("no region of the domain holds %p", address);
    return PINMEM_ERR_NOT_FOUND;
}

/* Sets the locked domain's recent_heap to this one. */
pinmem_status pinm_heap_select(struct pinmem_domain *domain, pinmem_heap heap);

/* pinmem_heap_register and pinmem_regions_register, on behalf of the call at `site`. */
pinmem_status pinm_heap_register_at(pinmem_domain *domain, pinmem_range range, const char *name, pinmem_heap *heap,
                                    const void *site);
pinmem_status pinm_regions_register_at(pinmem_domain *domain, pinmem_heap heap, const pinmem_range *ranges,
                                       size_t count, pinmem_region *handles, const void *site);

/* Puts the item's index before the message of its failure, if the batch has more than one. */
__attribute__((cold)) pinmem_status pinm_regions_fail_at(pinmem_status status, size_t index, size_t count);

/* The region's range, or an empty one; and whether any region has one of these bytes. Neither sets a message. */
pinmem_range pinm_region_range(pinmem_domain *domain, pinmem_region_ref ref);
bool pinm_regions_meet(pinmem_domain *domain, pinmem_range range);

/* Describe the first one that starts at or after *cursor, and move the cursor past it. False when there is no
 * more. */
bool pinm_heap_describe_next(struct pinmem_domain *domain, uint64_t *cursor, pinmem_heap_info *info, const void **site);
bool pinm_region_describe_next(struct pinmem_domain *domain, uint64_t *cursor, pinmem_region_info *info,
                               const void **site);

#endif
