#include "src/registry/domain.h"

#include <stdlib.h>
#include <string.h>

#include "src/os/callsite.h"
#include "src/os/fork.h"
#include "src/os/report_file.h"
#include "src/os/unload.h"

#define DOMAIN_BUCKETS 1024
#define DOMAINS_KEPT_CLOSED 64

struct pinmem_domain pinm_global_domain = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t domains_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pinmem_domain *domains_by_name[DOMAIN_BUCKETS];
static struct pinmem_domain *domains_last_made = &pinm_global_domain;
/* A queue, so that a stale pointer goes on being recognised until DOMAINS_KEPT_CLOSED more have joined it. */
static struct pinmem_domain *domains_closed, **domains_closed_end = &domains_closed;
static size_t domains_closed_count;

static bool domains_left_tool; /* a tool's state is its parent's, so a forked child does not call it */

/* Waits for each domain's change in progress, and sends later ones to wait for the list's lock. Holding every domain's
 * lock instead would overflow ThreadSanitizer's table of held locks, in a program that has many. */
static void domains_before_fork(void) {
    pthread_mutex_lock(&domains_lock);
    for (struct pinmem_domain *domain = &pinm_global_domain; domain; domain = domain->next_made) {
        pthread_mutex_lock(&domain->lock);
        domain->ready = false;
        pthread_mutex_unlock(&domain->lock);
    }
}

static void domains_after_fork_in_parent(void) {
    pthread_mutex_unlock(&domains_lock);
}

/* Another thread may have held a domain's lock, on its way to learning that the domain was not ready. */
static void domains_after_fork_in_child(void) {
    for (struct pinmem_domain *domain = &pinm_global_domain; domain; domain = domain->next_made) {
        pthread_mutex_init(&domain->lock, NULL);
        if (domain->observer) domains_left_tool = true;
        domain->observer = NULL;
    }
    pthread_mutex_unlock(&domains_lock);
}

__attribute__((constructor(101))) static void domains_watch_forks(void) {
    (void)pinm_fork_watch(domains_before_fork, domains_after_fork_in_parent, domains_after_fork_in_child);
}

/* After the report. As with blocks, what the plugin has left registered or open stays. */
__attribute__((destructor(102))) static void domains_unload(void) {
    if (!pinm_unloading()) return;
    pthread_mutex_lock(&domains_lock);
    struct pinmem_domain *last = &pinm_global_domain;
    pthread_mutex_lock(&last->lock);
    if (!pinm_index_next(&last->regions.index, 0).leaf && !pinm_index_next(&last->heaps.index, 0).leaf) {
        pinm_table_destroy(&last->regions);
        pinm_table_destroy(&last->heaps);
    }
    pthread_mutex_unlock(&last->lock);
    for (struct pinmem_domain *domain; (domain = last->next_made);) {
        if (domain->opens) {
            last = domain;
        } else {
            last->next_made = domain->next_made;
            free(domain);
        }
    }
    domains_last_made = last;
    domains_closed = NULL;
    domains_closed_count = 0;
    domains_closed_end = &domains_closed;
    pthread_mutex_unlock(&domains_lock);
}

static void domain_start(struct pinmem_domain *domain) {
    (void)pinm_unload_watch();
    domain->keeps_sites = pinm_callsite_wanted();
    if (domain->keeps_sites) (void)pinm_report_file_open(); /* the registry works without it */
    domain->observer = domains_left_tool ? NULL : PINM_OBSERVER();
    domain->observed_as = domain->observer && domain->name ? domain->observer->domain_create(domain->name) : NULL;
    domain->opens = 1;
}

static pinmem_status domain_fail_closed(void) {
    return PINM_FAIL(PINMEM_ERR_NOT_FOUND, "the domain has been closed; close it only as often as it was opened");
}

pinmem_status pinm_domain_enter_unready(struct pinmem_domain *domain) {
    pthread_mutex_unlock(&domain->lock);
    pthread_mutex_lock(&domains_lock);
    pthread_mutex_lock(&domain->lock);
    if (domain == &pinm_global_domain && !domain->opens) domain_start(domain);
    domain->ready = domain->opens;
    pthread_mutex_unlock(&domains_lock);
    return domain->ready ? PINMEM_OK : pinm_domain_leave(domain, domain_fail_closed());
}

static pinmem_status name_measure(const char *name, size_t *length) {
    *length = name ? strnlen(name, PINMEM_NAME_MAX + 1) : 0;
    if (*length <= PINMEM_NAME_MAX) return PINMEM_OK;
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "the name is longer than %d bytes; shorten it", PINMEM_NAME_MAX);
}

pinmem_status pinm_name_copy(const char *name, char **copy) {
    size_t length;
    *copy = NULL;
    pinmem_status status = name_measure(name, &length);
    if (status == PINMEM_OK && length && !(*copy = strdup(name))) return PINM_FAIL_METADATA("a name");
    return status;
}

/* The link that leads to the domain of this name, or that would. */
static struct pinmem_domain **domain_link(const char *name) {
    size_t hash = 0;
    for (const char *at = name; *at; at++) hash = hash * 33 + (unsigned char)*at;
    struct pinmem_domain **link = &domains_by_name[hash % DOMAIN_BUCKETS];
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next_in_bucket;
    return link;
}

static struct pinmem_domain *domain_take(void) {
    struct pinmem_domain *domain = domains_closed;
    if (domains_closed_count > DOMAINS_KEPT_CLOSED) {
        domains_closed_count--;
        domains_closed = domain->next_in_bucket;
        domain->next_in_bucket = NULL;
    } else if ((domain = aligned_alloc(_Alignof(struct pinmem_domain), sizeof *domain))) {
        *domain = (struct pinmem_domain){.lock = PTHREAD_MUTEX_INITIALIZER};
        domains_last_made = domains_last_made->next_made = domain;
    }
    return domain;
}

static pinmem_status domain_create(const char *name, struct pinmem_domain **link) {
    char *copy = strdup(name);
    struct pinmem_domain *domain = copy ? domain_take() : NULL;
    if (!domain) {
        free(copy);
        return PINM_FAIL_METADATA("a domain");
    }
    pthread_mutex_lock(&domain->lock);
    domain->name = copy;
    domain_start(domain);
    *link = domain;
    return pinm_domain_leave(domain, PINMEM_OK);
}

pinmem_status pinmem_domain_open(const char *name, pinmem_domain **domain) {
    if (!domain) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot open a domain: the output pointer is NULL");
    *domain = NULL;
    size_t length;
    pinmem_status status = name_measure(name, &length);
    if (status != PINMEM_OK) return status;
    if (!length) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "a domain needs a name; the global domain is NULL, and needs no opening");
    }
    pthread_mutex_lock(&domains_lock);
    struct pinmem_domain **link = domain_link(name);
    if (*link) {
        (*link)->opens++;
    } else {
        status = domain_create(name, link);
    }
    *domain = *link;
    pthread_mutex_unlock(&domains_lock);
    return status;
}

static void domain_withdraw_from_observer(struct pinmem_domain *domain) {
    struct pinm_slot slot;
    for (uint64_t at = 0; (slot = pinm_index_next(&domain->regions.index, at)).leaf; at++) {
        at = pinm_slot_entry(slot).span.start;
        domain->observer->region_unregister(domain->observed_as, (const void *)at);
    }
    for (uint64_t at = 0; (slot = pinm_index_next(&domain->heaps.index, at)).leaf; at++) {
        struct pinm_entry heap = pinm_slot_entry(slot);
        domain->observer->heap_unregister(domain->observed_as, pinm_table_details(&domain->heaps, heap.tag).user_data);
        at = heap.span.start;
    }
    domain->observer->domain_destroy(domain->observed_as);
}

static void domain_release(struct pinmem_domain *domain) {
    if (--domain->opens) return;
    *domain_link(domain->name) = domain->next_in_bucket;
    domain->next_in_bucket = NULL;
    *domains_closed_end = domain;
    domains_closed_end = &domain->next_in_bucket;
    domains_closed_count++;

    pthread_mutex_lock(&domain->lock);
    if (domain->observer) domain_withdraw_from_observer(domain);
    pinm_table_destroy(&domain->regions);
    pinm_table_destroy(&domain->heaps);
    free(domain->name);
    domain->name = NULL;
    domain->recent_heap.tag = 0;
    domain->ready = false;
    pthread_mutex_unlock(&domain->lock);
}

pinmem_status pinmem_domain_close(pinmem_domain *domain) {
    if (!domain) return PINMEM_OK;
    pthread_mutex_lock(&domains_lock);
    bool open = domain->opens;
    if (open) domain_release(domain);
    pthread_mutex_unlock(&domains_lock);
    return open ? PINMEM_OK : domain_fail_closed();
}

struct pinmem_domain *pinm_domain_after(struct pinmem_domain *domain, char name[PINMEM_NAME_MAX + 1]) {
    (void)pinm_unload_watch(); /* only unloading frees a domain */
    pthread_mutex_lock(&domains_lock);
    struct pinmem_domain *next = domain->next_made;
    while (next && !next->opens) next = next->next_made;
    if (next) memcpy(name, next->name, strlen(next->name) + 1);
    pthread_mutex_unlock(&domains_lock);
    return next;
}

bool pinm_domain_is_named(struct pinmem_domain *domain, const char *name) {
    pthread_mutex_lock(&domain->lock);
    bool named = strcmp(domain->name ? domain->name : "", name) == 0;
    pthread_mutex_unlock(&domain->lock);
    return named;
}
