#include "src/compat/mstx_domain.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/os/cancel.h"
#include "src/os/fork.h"
#include "src/registry/domain.h"

#define MSTX_COMPLAINTS 10
#define MSTX_BUCKETS 251

static pthread_mutex_t mstx_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pinm_mstx_domain mstx_global = {.name = "mstx"};
static struct pinm_mstx_domain *mstx_domains[MSTX_BUCKETS];

static void mstx_lock_take(void) {
    pthread_mutex_lock(&mstx_lock);
}

static void mstx_lock_give(void) {
    pthread_mutex_unlock(&mstx_lock);
}

/* Later than the registry's, so that a fork takes the locks in their order. */
__attribute__((constructor(102))) static void mstx_watch_forks(void) {
    (void)pinm_fork_watch(mstx_lock_take, mstx_lock_give, mstx_lock_give);
}

void pinm_mstx_complain(struct pinm_mstx_call *call, pinmem_status status) {
    if (status == PINMEM_OK || call->complaints[status] == MSTX_COMPLAINTS) return;
    bool last = ++call->complaints[status] == MSTX_COMPLAINTS;
    int cancel_state = pinm_cancel_disable();
    (void)fprintf(stderr, "pinmem: %s: %s%s\n", call->name, pinmem_last_error(),
                  last ? " (no more of these will be shown)" : "");
    pinm_cancel_restore(cancel_state);
}

void pinm_mstx_leave(struct pinm_mstx_call *call, pinmem_status status) {
    pinm_mstx_complain(call, status);
    mstx_lock_give();
}

/* The link that leads to the domain with this handle, or that would. The handle is not read. */
static struct pinm_mstx_domain **mstx_link(const void *handle) {
    struct pinm_mstx_domain **link = &mstx_domains[(uintptr_t)handle % MSTX_BUCKETS];
    while (*link && (*link)->registry != handle) link = &(*link)->next;
    return link;
}

struct pinm_mstx_domain *pinm_mstx_enter(struct pinm_mstx_call *call, mstxDomainHandle_t handle) {
    mstx_lock_take();
    struct pinm_mstx_domain *domain = handle ? *mstx_link(handle) : &mstx_global;
    if (domain) return domain;
    pinm_mstx_leave(
        call, PINM_FAIL(PINMEM_ERR_NOT_FOUND,
                        "%p is not a domain; pass globalDomain, or one from mstxDomainCreateA that is not destroyed",
                        (void *)handle));
    return NULL;
}

/* Those of torch_npu and MindSpore. */
static bool mstx_is_careless(const char *name) {
    static const char *const names[] = {"ptaCaching", "msleaks", "ptaWorkspace", "mindsporeMemPool"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(name, names[i]) == 0) return true;
    }
    return false;
}

/* Counts one more creation of a domain that has just been opened. */
static pinmem_status mstx_adopt(pinmem_domain *registry) {
    struct pinm_mstx_domain **link = mstx_link(registry);
    if (!*link) {
        if (!(*link = calloc(1, sizeof **link))) return PINM_FAIL_METADATA("a domain");
        (*link)->registry = registry;
        (*link)->name = registry->name;
        (*link)->careless = mstx_is_careless(registry->name);
    }
    (*link)->creations++;
    return PINMEM_OK;
}

mstxDomainHandle_t mstxDomainCreateA(const char *name) {
    PINM_MSTX_CALL(call);
    pinmem_domain *registry;
    mstx_lock_take();
    pinmem_status status = pinmem_domain_open(name, &registry);
    if (status == PINMEM_OK) status = mstx_adopt(registry);
    if (status != PINMEM_OK) pinmem_domain_close(registry);
    pinm_mstx_leave(&call, status);
    return status == PINMEM_OK ? (mstxDomainHandle_t)registry : NULL;
}

void mstxDomainDestroy(mstxDomainHandle_t handle) {
    PINM_MSTX_CALL(call);
    struct pinm_mstx_domain *domain = handle ? pinm_mstx_enter(&call, handle) : NULL;
    if (!domain) return;
    if (--domain->creations == 0) {
        *mstx_link(handle) = domain->next;
        free(domain->overlaps.items);
        free(domain);
    }
    pinm_mstx_leave(&call, pinmem_domain_close((pinmem_domain *)handle));
}

void mstxGetToolId(uint64_t *id) {
    if (id) *id = PINMEM_MSTX_TOOL_ID;
}
