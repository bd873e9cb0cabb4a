/* Heaps and regions as NVTX's memory extension takes them, for tools such as compute-sanitizer. Not a public interface.
 * It needs the extension's header, which not every CUDA installation has. Regions are named by their start. */
#ifndef PINMEM_BACKENDS_CUDA_TOOL_H
#define PINMEM_BACKENDS_CUDA_TOOL_H

#if __has_include(<nvtx3/nvToolsExtMemCudaRt.h>)
#define PINMEM_BACKEND_HAS_TOOLS 1

#include <dlfcn.h>
#include <nvtx3/nvToolsExtMemCudaRt.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The fields that each of the extension's structs begins with. */
#define PINMEM_NVTX_HEAD(type) .extCompatID = NVTX_EXT_COMPATID_MEM, .structSize = sizeof(type)

/* A tool sets this variable for the program that it starts, and NVTX loads the library that it names. */
static inline bool pinmem_tool_attached(void) {
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    return path && *path;
}

static struct {
    bool is_attached;
    CUresult (*get_attributes)(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr ptr);
} pinmem_nvtx_sanitizer;

/* The driver is asked directly, because any call of the runtime would initialise CUDA. */
static inline void pinmem_nvtx_find_sanitizer(void) {
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    pinmem_nvtx_sanitizer.is_attached = path && strstr(path, "libsanitizer-collection");
    void *driver = pinmem_nvtx_sanitizer.is_attached ? dlopen("libcuda.so.1", RTLD_LAZY) : NULL;
    void *function = driver ? dlsym(driver, "cuPointerGetAttributes") : NULL;
    memcpy(&pinmem_nvtx_sanitizer.get_attributes, &function, sizeof function);
}

/* compute-sanitizer counts memory that CUDA does not know as an error, and crashes on a heap that comes before CUDA is
 * initialised. Other tools take any address. */
static inline bool pinmem_nvtx_takes(const void *ptr) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, pinmem_nvtx_find_sanitizer);
    if (!pinmem_nvtx_sanitizer.is_attached) return true;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *value = &type;
    return pinmem_nvtx_sanitizer.get_attributes &&
           !pinmem_nvtx_sanitizer.get_attributes(1, &attribute, &value, (CUdeviceptr)(uintptr_t)ptr) && type;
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
    return pinmem_nvtx_takes(ptr) ? nvtxMemHeapRegister(domain, &heap) : NULL;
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
    if (pinmem_nvtx_takes(ptr)) nvtxMemRegionsRegister(domain, &batch);
}

static inline void pinmem_tool_region_unregister(void *domain, const void *ptr) {
    nvtxMemRegionRef_t ref = {.pointer = ptr};
    nvtxMemRegionsUnregisterBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemRegionsUnregisterBatch_t),
                                             .refType = NVTX_MEM_REGION_REF_TYPE_POINTER, .refCount = 1,
                                             .refElementSize = sizeof ref, .refElements = &ref};
    if (pinmem_nvtx_takes(ptr)) nvtxMemRegionsUnregister(domain, &batch);
}

static inline void pinmem_tool_region_resize(void *domain, const void *ptr, size_t size) {
    nvtxMemVirtualRangeDesc_t range = {.size = size, .ptr = ptr};
    nvtxMemRegionsResizeBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemRegionsResizeBatch_t),
                                         .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS, .regionDescCount = 1,
                                         .regionDescElementSize = sizeof range, .regionDescElements = &range};
    if (pinmem_nvtx_takes(ptr)) nvtxMemRegionsResize(domain, &batch);
}

static inline void pinmem_tool_region_name(void *domain, const void *ptr, const char *name) {
    nvtxMemRegionNameDesc_t region = {.regionRefType = NVTX_MEM_REGION_REF_TYPE_POINTER,
                                      .nameType = NVTX_MESSAGE_TYPE_ASCII,
                                      .region.pointer = ptr,
                                      .name.ascii = name ? name : ""};
    nvtxMemRegionsNameBatch_t batch = {PINMEM_NVTX_HEAD(nvtxMemRegionsNameBatch_t), .regionCount = 1,
                                       .regionElementSize = sizeof region, .regionElements = &region};
    if (pinmem_nvtx_takes(ptr)) nvtxMemRegionsName(domain, &batch);
}

static inline void pinmem_tool_region_access(void *domain, const void *ptr, bool read, bool write) {
    if (!pinmem_nvtx_takes(ptr)) return;
    nvtxMemPermissionsAssignRegionDesc_t region = {
        .flags = (read ? NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ : 0U) |
                 (write ? NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE : 0U) |
                 (read && write ? NVTX_MEM_PERMISSIONS_REGION_FLAGS_ATOMIC : 0U),
        .regionRefType = NVTX_MEM_REGION_REF_TYPE_POINTER,
        .region.pointer = ptr};
    nvtxMemPermissionsAssignBatch_t batch = {
        PINMEM_NVTX_HEAD(nvtxMemPermissionsAssignBatch_t), .permissions = nvtxMemCudaGetProcessWidePermissions(domain),
        .regionCount = 1, .regionElementSize = sizeof region, .regionElements = &region};
    nvtxMemPermissionsAssign(domain, &batch);
}

#endif
#endif
