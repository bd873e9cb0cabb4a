/* What Linux says about this process's memory. All figures are bytes, and UINT64_MAX where there is no limit. */
#ifndef PINM_OS_MEMORY_H
#define PINM_OS_MEMORY_H

#include <stdint.h>

struct pinm_memory {
    uint64_t physical;
    uint64_t cgroup_limit; /* the tightest of this cgroup's and its ancestors' */
    uint64_t available;    /* what the machine and those cgroups could still give, counting page cache as free */
};

/* `root` goes in front of /proc and /sys; it is "" outside tests. */
struct pinm_memory pinm_memory_read(const char *root);

uint64_t pinm_memory_lock_limit(void);
uint64_t pinm_memory_locked(void);

/* A bit for each NUMA node that this process may take pages from. */
uint64_t pinm_memory_numa_nodes(void);

/* Takes an untouched mapping's pages from these nodes only. Returns 0 or an errno value. */
int pinm_memory_bind(void *start, uint64_t size, uint64_t numa_nodes);

/* The bit for the node next to a PCI device, or 0. */
uint64_t pinm_memory_pci_numa_nodes(const char *pci_address);

#endif
