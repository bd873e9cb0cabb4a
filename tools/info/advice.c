#include "tools/info/advice.h"

#include <stdarg.h>
#include <string.h>

#include "src/os/error.h"

__attribute__((format(printf, 4, 5))) static void advice_note(struct info_advice *advice, const char *id,
                                                              const char *remedy, const char *format, ...) {
    struct info_note *note = &advice->notes[advice->note_count++];
    note->id = id;
    (void)snprintf(note->remedy, sizeof note->remedy, "%s", remedy);
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-security.VAList): it does not know C23's va_start */
    (void)vsnprintf(note->problem, sizeof note->problem, format, arguments);
    va_end(arguments);
}

/* Whether this bound is below those before it. */
static bool advice_bound(struct info_advice *advice, uint64_t bytes, const char *reason, const char *text) {
    if (bytes >= advice->can_pin) return false;
    advice->can_pin = bytes;
    advice->reason = reason;
    advice->reason_text = text;
    return true;
}

static void advice_on_limits(const struct info_facts *facts, struct info_advice *advice) {
    const struct pinm_memory *memory = &facts->memory;
    bool confined = memory->cgroup_limit < memory->physical;
    if (facts->limit_is_set) {
        advice_bound(advice, facts->limit, "PINMEM_LIMIT", "PINMEM_LIMIT");
    } else if (facts->limit && confined) {
        advice_bound(advice, facts->limit, "cgroup_limit", "the default limit, 90% of the cgroup's");
        advice_note(advice, "cgroup_limit",
                    "to pin more, ask for more memory: --mem in Slurm, --memory in Docker, or MemoryMax in systemd",
                    "the cgroup allows %s of the machine's %s", PINM_SIZE(memory->cgroup_limit),
                    PINM_SIZE(memory->physical));
    } else if (facts->limit) {
        advice_bound(advice, facts->limit, "physical_memory", "the default limit, 90% of physical memory");
    }
    if (advice_bound(advice, memory->available, "available_memory", "the memory that is available now") &&
        memory->available < facts->limit / 2) {
        advice_note(advice, "available_memory", "end the programs that use the rest, or lower PINMEM_LIMIT",
                    "only %s is available now, and the limit is %s", PINM_SIZE(memory->available),
                    PINM_SIZE(facts->limit));
    }
    if (facts->lock_limit_applies && advice_bound(advice, facts->lock_limit, "lock_limit", "the lock limit")) {
        advice_note(advice, "lock_limit",
                    facts->lock_hard_limit > facts->lock_limit
                        ? "run `ulimit -l hard` in this shell, which raises it to the hard limit"
                        : "raise the hard limit: memlock in /etc/security/limits.conf, LimitMEMLOCK=infinity in "
                          "systemd, or --ulimit memlock=-1 in Docker",
                    "RLIMIT_MEMLOCK lets a process lock only %s", PINM_SIZE(facts->lock_limit));
    }
}

static void advice_on_speed(const struct info_facts *facts, struct info_advice *advice) {
    if (strcmp(facts->huge_pages, "never") == 0) {
        advice_note(advice, "huge_pages", "as root: echo madvise > /sys/kernel/mm/transparent_hugepage/enabled",
                    "huge pages are off, so pinning new memory is slower");
    } else if (strcmp(facts->huge_pages, "disabled") == 0) {
        advice_note(advice, "huge_pages", "start the program from a parent that does not set PR_SET_THP_DISABLE",
                    "huge pages are disabled for this process, so pinning new memory is slower");
    }
    if (!facts->thread_caches) {
        advice_note(advice, "thread_caches", "use Linux 4.14 or later, and allow membarrier in any seccomp profile",
                    "membarrier is not available, so threads have no caches and every call takes a lock");
    }
    for (int i = 0; i < facts->device_count; i++) {
        uint64_t nodes = facts->devices[i].numa_nodes;
        if (!nodes || !facts->numa_nodes || nodes & facts->numa_nodes) continue;
        advice_note(advice, "numa_nodes", "use a device on an allowed node, or widen the job's cpuset",
                    "device %d is on NUMA node %d, from which this process may take no memory", i,
                    __builtin_ctzll(nodes));
        break;
    }
}

void info_advise(const struct info_facts *facts, struct info_advice *advice) {
    *advice = (struct info_advice){.can_pin = UINT64_MAX};
    if (facts->failure[0]) advice_note(advice, "failure", "", "%s", facts->failure);
    for (int i = 0; i < INFO_SETTINGS; i++) {
        const struct info_setting *setting = &facts->settings[i];
        if (!setting->file_error) continue;
        advice_note(advice, "failure", "name a file that can be written, or unset it", "cannot write %s: %s",
                    setting->variable, strerror(setting->file_error));
    }
    bool fails = advice->note_count;
    advice_on_limits(facts, advice);
    if (fails) advice_bound(advice, 0, "failure", "the failure below");
    advice_on_speed(facts, advice);
}
