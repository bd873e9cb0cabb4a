/* What pinmem-info finds out. Sizes are bytes, and UINT64_MAX where there is no limit. */
#ifndef PINMEM_INFO_FACTS_H
#define PINMEM_INFO_FACTS_H

#include <pinmem/pinmem.h>

#include "src/os/memory.h"

enum { INFO_DEVICES = 64, INFO_SETTINGS = 6, INFO_TEXT = 512 };

struct info_device {
    char pci_address[32];
    uint64_t numa_nodes;
};

struct info_setting {
    const char *variable;
    const char *value; /* nullptr when it is not set */
    int file_error;    /* for one that names a file: the errno value that keeps it from being written, or 0 */
};

struct info_facts {
    struct pinm_memory memory;
    uint64_t numa_nodes;
    uint64_t lock_limit, lock_hard_limit;
    bool lock_limit_applies;

    uint64_t huge_page_size;
    char huge_pages[16], shared_huge_pages[16]; /* the kernel's word for each, or "" if it has none */
    bool thread_caches;

    struct info_setting settings[INFO_SETTINGS];
    uint64_t limit, reserve; /* as the library took them; the limit is 0 if it could not start */
    bool limit_is_set;

    int device_count;
    struct info_device devices[INFO_DEVICES];
    char failure[INFO_TEXT]; /* why one byte could not be pinned, or "" */
};

/* Pins and unpins a little. It takes PINMEM_REPORT and PINMEM_TRACE out of the environment, to spare their files. */
void info_facts_gather(struct info_facts *facts);

#endif
