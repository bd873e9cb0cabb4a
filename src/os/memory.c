#include "src/os/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/os/cancel.h"

struct memory_file {
    char text[4096]; /* begins with a newline, so that "\nkey" finds the first line too */
};

static const char *memory_file_read(struct memory_file *file, const char *folder, const char *name) {
    char path[PATH_MAX];
    int cancel_state = pinm_cancel_disable();
    int fd = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t length = fd < 0 ? 0 : read(fd, file->text + 1, sizeof file->text - 2);
    if (fd >= 0) close(fd);
    pinm_cancel_restore(cancel_state);
    file->text[0] = '\n';
    file->text[length > 0 ? length + 1 : 1] = '\0';
    return file->text;
}

/* The number after a key, times a unit, or `otherwise` when there is none, as in "max" and "-1". */
static uint64_t memory_number(const char *text, const char *key, uint64_t unit, uint64_t otherwise) {
    const char *at = strstr(text, key);
    if (!at) return otherwise;
    at += strlen(key);
    at += strspn(at, " \t");
    return *at >= '0' && *at <= '9' ? strtoull(at, NULL, 10) * unit : otherwise;
}

static void memory_lower(uint64_t *bound, uint64_t value) {
    if (value < *bound) *bound = value;
}

struct memory_cgroup_layout {
    const char *mount, *line, *limit, *usage, *inactive_cache, *active_cache;
};

/* Inside a container the lower folders of the path may be missing, so every level up to the mount is tried. */
static void memory_read_cgroup(struct pinm_memory *memory, const char *root,
                               const struct memory_cgroup_layout *layout) {
    struct memory_file file;
    const char *path = strstr(memory_file_read(&file, root, "proc/self/cgroup"), layout->line);
    if (!path) return;
    path += strlen(layout->line);
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s%s%.*s/", root, layout->mount, (int)strcspn(path, "\n"), path);

    const char *mount_end = folder + strlen(root) + strlen(layout->mount);
    for (char *end; (end = strrchr(folder, '/')) && end >= mount_end;) {
        *end = '\0';
        uint64_t limit = memory_number(memory_file_read(&file, folder, layout->limit), "\n", 1, UINT64_MAX);
        if (limit >= UINT64_C(1) << 62) continue; /* version 1 writes "none" as a huge number */
        uint64_t used = memory_number(memory_file_read(&file, folder, layout->usage), "\n", 1, 0);
        const char *stat = memory_file_read(&file, folder, "memory.stat");
        uint64_t room =
            limit + memory_number(stat, layout->inactive_cache, 1, 0) + memory_number(stat, layout->active_cache, 1, 0);
        memory_lower(&memory->cgroup_limit, limit);
        memory_lower(&memory->available, room > used ? room - used : 0);
    }
}

struct pinm_memory pinm_memory_read(const char *root) {
    static const struct memory_cgroup_layout layouts[] = {
        {"/sys/fs/cgroup", "\n0::", "memory.max", "memory.current", "\ninactive_file", "\nactive_file"},
        {"/sys/fs/cgroup/memory", ":memory:", "memory.limit_in_bytes", "memory.usage_in_bytes", "\ntotal_inactive_file",
         "\ntotal_active_file"},
    };
    struct memory_file file;
    struct pinm_memory memory = {
        .physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .cgroup_limit = UINT64_MAX,
        .available = memory_number(memory_file_read(&file, root, "proc/meminfo"), "\nMemAvailable:", 1024, UINT64_MAX),
    };
    memory_read_cgroup(&memory, root, &layouts[0]);
    memory_read_cgroup(&memory, root, &layouts[1]);
    return memory;
}

uint64_t pinm_memory_lock_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

uint64_t pinm_memory_locked(void) {
    struct memory_file file;
    return memory_number(memory_file_read(&file, "/proc/self", "status"), "\nVmLck:", 1024, 0);
}

uint64_t pinm_memory_numa_nodes(void) {
    uint64_t nodes[16]; /* the kernel insists on room for every node that it could have */
    return syscall(SYS_get_mempolicy, NULL, nodes, sizeof nodes * CHAR_BIT, NULL, MPOL_F_MEMS_ALLOWED) ? 0 : nodes[0];
}

int pinm_memory_bind(void *start, uint64_t size, uint64_t numa_nodes) {
    /* The kernel reads one bit fewer than it is told to. */
    return syscall(SYS_mbind, start, size, MPOL_BIND, &numa_nodes, 65UL, MPOL_MF_STRICT) ? errno : 0;
}

uint64_t pinm_memory_pci_numa_nodes(const char *pci_address) {
    char folder[128];
    (void)snprintf(folder, sizeof folder, "/sys/bus/pci/devices/%s", pci_address);
    struct memory_file file;
    uint64_t node = memory_number(memory_file_read(&file, folder, "numa_node"), "\n", 1, UINT64_MAX);
    return node < 64 ? UINT64_C(1) << node : 0;
}
