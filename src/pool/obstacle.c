#include "src/pool/obstacle.h"

#include <stdio.h>
#include <string.h>

#include <pinmem/backends/memory.h>

#include "src/os/error.h"
#include "src/os/memory.h"

bool pinm_runtime_use(void) {
    if (!PINM_LOAD(pinm_pools.runtime_used)) PINM_STORE(pinm_pools.runtime_used, true);
    return !pinm_pools.runtime_lost;
}

pinmem_status pinm_runtime_explain_lost(const char *action) {
    return PINM_FAIL(PINMEM_ERR_FORKED,
                     "cannot %s: the " PINMEM_BACKEND_NAME
                     " runtime was in use before this process forked; "
                     "fork before the first allocation, or start the child with exec",
                     action);
}

static pinmem_status obstacle_status(struct pinm_obstacle obstacle) {
    switch (obstacle.kind) {
    case PINM_CLEAR:
        return PINMEM_OK;
    case PINM_POOL_LIMIT:
    case PINM_PROCESS_LIMIT:
        return PINMEM_ERR_LIMIT;
    case PINM_NO_BINDING:
        return PINMEM_ERR_BACKEND;
    case PINM_BACKEND_SAYS:
        return pinmem_backend_status(obstacle.code);
    case PINM_RUNTIME_LOST:
        return PINMEM_ERR_FORKED;
    default:
        return PINMEM_ERR_NO_MEMORY;
    }
}

bool pinm_obstacle_is_shortage(struct pinm_obstacle obstacle) {
    pinmem_status status = obstacle_status(obstacle);
    return status == PINMEM_ERR_LIMIT || (status == PINMEM_ERR_NO_MEMORY && obstacle.kind != PINM_NO_BOOKKEEPING);
}

static const char *obstacle_remedy(pinmem_status status) {
    switch (status) {
    case PINMEM_ERR_NO_DEVICE:
        return "this build needs a GPU and its driver, so check both, or build for the host backend";
    case PINMEM_ERR_NO_MEMORY:
        return "free some pinned memory, or ask for less";
    case PINMEM_ERR_CAPTURE:
        return "a graph is being captured and would use the memory at each replay, so try again when it is done with";
    case PINMEM_ERR_UNSUPPORTED:
        return PINMEM_BACKEND_IS_GPU ? "this device or system cannot do it" : "pass NULL, or build for CUDA or HIP";
    case PINMEM_ERR_OVERLAP:
        return "something else has pinned part of it, so unpin that first";
    case PINMEM_ERR_INVALID_PTR:
        return "check that the whole range is mapped";
    case PINMEM_ERR_ARGUMENT:
        return "check the arguments, and that a stream belongs to the current device";
    default:
        return "look for an earlier failure on the device, and call pinmem_shutdown before a device reset";
    }
}

pinmem_status pinm_backend_explain(int code, const char *action) {
    pinmem_status status = pinmem_backend_status(code);
    if (status == PINMEM_OK) return status;
    if (status == PINMEM_ERR_LIMIT) {
        return PINM_FAIL(status, "cannot %s: RLIMIT_MEMLOCK is %s and %s is locked; raise it with ulimit -l", action,
                         PINM_SIZE(pinm_memory_lock_limit()), PINM_SIZE(pinm_memory_locked()));
    }
    return PINM_FAIL(status, "cannot %s: %s (" PINMEM_BACKEND_NAME " error %d); %s", action,
                     pinmem_backend_strerror(code), code, obstacle_remedy(status));
}

pinmem_status pinm_obstacle_explain(struct pinm_obstacle obstacle, const char *verb, size_t size,
                                    const struct pinmem_pool *pool) {
    pinmem_status status = obstacle_status(obstacle);
    if (status == PINMEM_OK) return status;
    char action[96];
    if (obstacle.for_reserve) {
        verb = pool->index ? "pin a reserve of" : "pin PINMEM_RESERVE's";
        size = pool->reserve;
    }
    (void)snprintf(action, sizeof action, "%s %s", verb, PINM_SIZE(size));
    switch (obstacle.kind) {
    case PINM_POOL_LIMIT:
        return PINM_FAIL(status,
                         "cannot %s: %s has a limit of %s and %s is pinned; free some blocks, or raise its limit_bytes",
                         action, pool->label, PINM_SIZE(pool->limit), PINM_SIZE(obstacle.figure));
    case PINM_PROCESS_LIMIT:
        return PINM_FAIL(status,
                         "cannot %s: the process's limit is %s%s and %s is pinned; free some, or raise PINMEM_LIMIT",
                         action, PINM_SIZE(pinm_pools.limit), pinm_pools.limit_is_set ? "" : " (90% of its memory)",
                         PINM_SIZE(obstacle.figure));
    case PINM_UNAVAILABLE:
        return PINM_FAIL(status,
                         "cannot %s: the machine or the cgroup has only %s available; free some, or ask for less",
                         action, PINM_SIZE(obstacle.figure));
    case PINM_NO_MAPPING:
        return PINM_FAIL(status, "cannot %s: mmap refused; check ulimit -v and vm.max_map_count, or ask for less",
                         action);
    case PINM_NO_BINDING:
        return PINM_FAIL(status, "cannot %s on NUMA nodes %#llx: %s; check numa_nodes against numactl --show", action,
                         (unsigned long long)pool->numa_nodes, strerror(obstacle.code));
    case PINM_BACKEND_SAYS:
        return pinm_backend_explain(obstacle.code, action);
    case PINM_RUNTIME_LOST:
        return pinm_runtime_explain_lost(action);
    default:
        return PINM_FAIL_METADATA("the pool's records");
    }
}
