/* Heaps and regions as NVTX's memory extension takes them, for tools such as compute-sanitizer. Not a public interface.
 * It needs the extension's header, which not every CUDA installation has. Regions are named by their start. */
#ifndef PINMEM_BACKENDS_CUDA_TOOL_H
#define PINMEM_BACKENDS_CUDA_TOOL_H

#if __has_include(<nvtx3/nvToolsExtMem.h>)
#define PINMEM_BACKEND_HAS_TOOLS 1

#include <nvtx3/nvToolsExtMem.h>
#include <stdbool.h>
#include <stdlib.h>

/* The fields that each of the extension's structs begins with. */
#define PINMEM_NVTX_HEAD(type) .extCompatID = NVTX_EXT_COMPATID_MEM, .structSize = sizeof(type)

/* A tool sets this variable for the program that it starts, and NVTX loads the library that it names. */
static inline bool pinmem_tool_attached(void) {
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    return path && *path;
}

static inline void *pinmem_tool_domain_create(const char *name) {
    return nvtxDomainCreateA(name);
}

static inline void pinmem_tool_domain_destroy(void *domain) {
    nvtxDomainDestroy(domain);
}

static inline void *pinmem_tool_heap_register(void *domain, const void *ptr, size_t size, const char *name) {
    nvtxMemVirtualRangeDesc_t range = {.size = size, .ptr = ptr};
    nvtxMemHeapDesc_t heap = {PINMEM_NVTX_HEAD(nvtxMemHeapDesc_t),
                              .usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                              .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                              .typeSpecificDescSize = sizeof range,
                              .typeSpecificDesc = &range,
                              .messageType = name ? NVTX_MESSAGE_TYPE_ASCII : NVTX_MESSAGE_UNKNOWN,
                              .message.ascii = name};
    return nvtxMemHeapRegister(domain, &heap);
}

/* NULL, for a heap that the tool did not take, would mean the process-wide heap in these two. */
static inline void pinmem_tool_heap_reset(void *domain, void *heap) {
    if (heap) nvtxMemHeapReset(domain, heap);
}

static inline void pinmem_tool_heap_unregister(void *domain, void *heap) {
    if (heap) nvtxMemHeapUnregister(domain, heap);
}

static inline void pinmem_tool_region_register(void *domain, void *heap, const void *ptr, size_t size) {
    nvtxMemVirtualRangeDesc_t range = {.size = size, .ptr = ptr};
    nvtxMemRegionsRegisterBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemRegionsRegisterBatch_t),
                                           .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                           .heap = heap,
                                           .regionCount = 1,
                                           .regionDescElementSize = sizeof range,
                                           .regionDescElements = &range};
    nvtxMemRegionsRegister(domain, &batch);
}

static inline void pinmem_tool_region_unregister(void *domain, const void *ptr) {
    nvtxMemRegionRef_t ref = {.pointer = ptr};
    nvtxMemRegionsUnregisterBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemRegionsUnregisterBatch_t),
                                             .refType = NVTX_MEM_REGION_REF_TYPE_POINTER, .refCount = 1,
                                             .refElementSize = sizeof ref, .refElements = &ref};
    nvtxMemRegionsUnregister(domain, &batch);
}

static inline void pinmem_tool_region_resize(void *domain, const void *ptr, size_t size) {
    nvtxMemVirtualRangeDesc_t range = {.size = size, .ptr = ptr};
    nvtxMemRegionsResizeBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemRegionsResizeBatch_t),
                                         .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS, .regionDescCount = 1,
                                         .regionDescElementSize = sizeof range, .regionDescElements = &range};
    nvtxMemRegionsResize(domain, &batch);
}

static inline void pinmem_tool_region_name(void *domain, const void *ptr, const char *name) {
    nvtxMemRegionNameDesc_t region = {.regionRefType = NVTX_MEM_REGION_REF_TYPE_POINTER,
                                      .nameType = NVTX_MESSAGE_TYPE_ASCII,
                                      .region.pointer = ptr,
                                      .name.ascii = name ? name : ""};
    nvtxMemRegionsNameBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemRegionsNameBatch_t), .regionCount = 1,
                                       .regionElementSize = sizeof region, .regionElements = &region};
    nvtxMemRegionsName(domain, &batch);
}

static inline void pinmem_tool_region_access(void *domain, const void *ptr, bool read, bool write) {
    nvtxMemPermissionsAssignRegionDesc_t region = {
        .flags = (read ? NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ : 0U) |
                 (write ? NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE : 0U) |
                 (read && write ? NVTX_MEM_PERMISSIONS_REGION_FLAGS_ATOMIC : 0U),
        .regionRefType = NVTX_MEM_REGION_REF_TYPE_POINTER,
        .region.pointer = ptr};
    nvtxMemPermissionsAssignBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemPermissionsAssignBatch_t),
                                             .permissions = NVTX_MEM_PERMISSIONS_HANDLE_PROCESS_WIDE, .regionCount = 1,
                                             .regionElementSize = sizeof region, .regionElements = &region};
    nvtxMemPermissionsAssign(domain, &batch);
}

#endif
#endif
