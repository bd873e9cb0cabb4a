/* The calls that take any address inside pinned memory. */
#include <errno.h>

#include <pinmem/pin.h>

#include "src/os/error.h"
#include "src/os/memory.h"
#include "src/os/sized.h"
#include "src/pool/chunk.h"
#include "src/pool/pending.h"
#include "src/pool/pins.h"
#include "src/pool/start.h"

#undef pinmem_record_stream /* a vendored copy may be compiled for per-thread default streams */

static bool query_block(const void *address, pinmem_block_info *info) {
    struct pinm_block block = pinm_block_find_and_lock(address);
    if (!block.extent) return false;
    struct pinm_arena *arena = block.extent->arena;
    pinmem_block_info found = {pinm_block_base(block), pinm_note_size(block), arena->pool->index ? arena->pool : NULL};
    pinm_arena_unlock(arena);
    if (address != found.base && (uintptr_t)address - (uintptr_t)found.base >= found.size) return false;
    *info = found;
    return true;
}

pinmem_status pinmem_query_sized(const void *address, pinmem_block_info *info, size_t size) {
    if (!info) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "info is NULL; pass the address of a pinmem_block_info");
    pinmem_block_info found = {0};
    bool live = query_block(address, &found);
    pinm_sized_copy(info, size, &found, sizeof found);
    if (live) return PINMEM_OK;
    pinm_error_set_later("%p is not in a live block of any pool", address);
    return PINMEM_ERR_NOT_FOUND;
}

int pinmem_owns(const void *address) {
    return pinm_chunks_overlap((uintptr_t)address, (uintptr_t)address + 1);
}

static pinmem_status query_not_pinned(const void *address) {
    return PINM_FAIL(PINMEM_ERR_INVALID_PTR, "%p is not in a live block or a pin; allocate it or pin it with pinmem",
                     address);
}

pinmem_status pinmem_record_stream(const void *address, pinmem_stream stream) {
    if (!PINMEM_BACKEND_IS_GPU && stream) return pinm_backend_explain(ENOTSUP, "record a stream");
    /* If the runtime was never used the address cannot be valid, and asking for the device would start it. */
    bool follow = PINMEM_BACKEND_IS_GPU && PINM_LOAD(pinm_pools.runtime_used) && !pinm_pools.runtime_lost;
    int device = 0;
    if (follow) {
        pinmem_backend_scope scope;
        pinmem_backend_enter(&scope);
        int code = pinmem_backend_current_device(&scope, &device);
        pinmem_backend_leave(&scope);
        follow = !code;
        if (code && !pinmem_backend_is_unloading(code)) return pinm_backend_explain(code, "record a stream");
    }

    struct pinm_block block = pinm_block_find_and_lock(address);
    if (!block.extent) return pinm_pins_hold(address) ? PINMEM_OK : query_not_pinned(address);
    pinmem_status status = follow ? pinm_note_add_stream(block, pinm_stream_identify(stream, device)) : PINMEM_OK;
    pinm_arena_unlock(block.extent->arena);
    if (status == PINMEM_ERR_NO_MEMORY) return PINM_FAIL_METADATA("a block's streams");
    return status ? query_not_pinned(address) : PINMEM_OK;
}

pinmem_status pinmem_device_pointer(void *ptr, void **device_ptr) {
    if (!device_ptr) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "device_ptr is NULL; pass the address of a pointer");
    *device_ptr = NULL;
    if (pinm_pools.runtime_lost) return pinm_runtime_explain_lost("find a device pointer");
    pinmem_block_info info;
    if (!query_block(ptr, &info) && !pinm_pins_hold(ptr)) return query_not_pinned(ptr);
    return pinm_backend_explain(pinmem_backend_device_pointer(ptr, device_ptr), "find a device pointer");
}

pinmem_status pinmem_device_numa_nodes(int device, uint64_t *numa_nodes) {
    if (!numa_nodes) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "numa_nodes is NULL; pass the address of a uint64_t");
    *numa_nodes = 0;
    pinmem_status status = pinm_start();
    if (status) return status;
    if (!pinm_runtime_use()) return pinm_runtime_explain_lost("find a device's NUMA nodes");
    char address[32];
    int code = pinmem_backend_pci_address(device, address, sizeof address);
    if (pinmem_backend_status(code) == PINMEM_ERR_ARGUMENT) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "there is no device %d; they are numbered from 0", device);
    }
    if (!code && address[0]) *numa_nodes = pinm_memory_pci_numa_nodes(address);
    return pinm_backend_explain(code, "find a device's NUMA nodes");
}
