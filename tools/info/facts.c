#include "tools/info/facts.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <pinmem/backends/host/map.h>
#include <pinmem/backends/streams.h>
#include <pinmem/direct.h>

#include "src/os/barrier.h"
#include "src/pool/pools.h"

static constexpr uint64_t FACTS_TRIAL_BYTES = (uint64_t)256 << 20;

/* The word in brackets in a line such as "always [madvise] never". */
static void facts_read_choice(const char *path, char choice[16]) {
    char line[256];
    FILE *file = fopen(path, "re");
    const char *bracket = file && fgets(line, sizeof line, file) ? strchr(line, '[') : nullptr;
    if (bracket) (void)sscanf(bracket, "[%15[a-z_]", choice);
    if (file) (void)fclose(file);
}

/* Only a trial tells, since capabilities inside a container or a sandbox may not count. */
static bool facts_lock_limit_applies(uint64_t limit) {
    if (limit > UINT64_MAX / 2) return false;
    size_t size = limit + pinmem_host_page_size();
    void *trial = nullptr;
    if (PINMEM_BACKEND_IS_GPU) { /* a runtime pins through its driver, which need not heed the limit */
        pinmem_status status = size <= FACTS_TRIAL_BYTES ? pinmem_direct_malloc(&trial, size) : PINMEM_OK;
        (void)pinmem_direct_free(trial);
        return status == PINMEM_ERR_NO_MEMORY;
    }
    /* Locking on fault counts against the limit, and touches no page. */
    trial = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (trial == MAP_FAILED) return true;
    bool refused = syscall(SYS_mlock2, trial, size, MLOCK_ONFAULT) != 0;
    munmap(trial, size);
    return refused;
}

static int facts_file_error(const char *name) {
    char copy[PATH_MAX];
    struct stat file;
    if (snprintf(copy, sizeof copy, "%s", name) >= PATH_MAX) return ENAMETOOLONG;
    if (stat(name, &file) == 0) return S_ISDIR(file.st_mode) ? EISDIR : access(name, W_OK) ? errno : 0;
    return errno == ENOENT && access(dirname(copy), W_OK | X_OK) == 0 ? 0 : errno;
}

static void facts_read_settings(struct info_facts *facts) {
    static const struct {
        const char *variable;
        bool names_file;
    } known[INFO_SETTINGS] = {{"PINMEM_LIMIT", false},    {"PINMEM_RESERVE", false}, {"PINMEM_HUGE_PAGES", false},
                              {"PINMEM_CHECKERS", false}, {"PINMEM_REPORT", true},   {"PINMEM_TRACE", true}};
    for (int i = 0; i < INFO_SETTINGS; i++) {
        const char *value = getenv(known[i].variable); /* the process began with it, so it outlives unsetenv */
        facts->settings[i] = (struct info_setting){known[i].variable, value && *value ? value : nullptr, 0};
        if (!known[i].names_file || !facts->settings[i].value) continue;
        facts->settings[i].file_error = facts_file_error(value);
        unsetenv(known[i].variable);
    }
}

static void facts_read_devices(struct info_facts *facts) {
    for (; PINMEM_BACKEND_IS_GPU && facts->device_count < INFO_DEVICES; facts->device_count++) {
        struct info_device *device = &facts->devices[facts->device_count];
        if (pinmem_backend_pci_address(facts->device_count, device->pci_address, sizeof device->pci_address)) return;
        device->numa_nodes = pinm_memory_pci_numa_nodes(device->pci_address);
    }
}

static void facts_try_library(struct info_facts *facts) {
    void *block;
    if (pinmem_malloc(&block, 1) || pinmem_free(block) || pinmem_shutdown()) {
        (void)snprintf(facts->failure, sizeof facts->failure, "%s", pinmem_last_error());
    }
    if (!PINM_LOAD(pinm_pools.started)) return;
    facts->limit = pinm_pools.limit;
    facts->limit_is_set = pinm_pools.limit_is_set;
    facts->reserve = pinm_pools.default_pool.reserve;
}

void info_facts_gather(struct info_facts *facts) {
    struct rlimit lock = {RLIM_INFINITY, RLIM_INFINITY};
    (void)getrlimit(RLIMIT_MEMLOCK, &lock);
    *facts = (struct info_facts){.memory = pinm_memory_read(""),
                                 .numa_nodes = pinm_memory_numa_nodes(),
                                 .lock_limit = lock.rlim_cur,
                                 .lock_hard_limit = lock.rlim_max,
                                 .lock_limit_applies = facts_lock_limit_applies(lock.rlim_cur),
                                 .huge_page_size = pinmem_host_huge_page_size()};
    facts->thread_caches = pinm_barrier_start();
    facts_read_choice("/sys/kernel/mm/transparent_hugepage/enabled", facts->huge_pages);
    facts_read_choice("/sys/kernel/mm/transparent_hugepage/shmem_enabled", facts->shared_huge_pages);
    if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1) (void)snprintf(facts->huge_pages, 16, "disabled");
    facts_read_settings(facts);
    facts_read_devices(facts);
    facts_try_library(facts);
}
