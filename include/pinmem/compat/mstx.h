/* mstx's interface, to include in place of <mstx/ms_tools_ext.h>. Heaps and regions go to the registry, and marks and
 * ranges to the trace that PINMEM_TRACE names. Every call is thread-safe. A bad call gets a line on stderr; a bad item
 * of a batch is skipped, and the others apply.
 *
 * A domain handle is the pinmem_domain of the same name, and may be cast to it. */
#ifndef PINMEM_COMPAT_MSTX_H
#define PINMEM_COMPAT_MSTX_H

#include <stddef.h>
#include <stdint.h>

#include "../status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MSTX_SUCCESS 0
#define MSTX_FAIL 1

#define MSTX_TOOL_INVALID_ID 0x0
#define MSTX_TOOL_MSPROF_ID 0x1000
#define MSTX_TOOL_MSOPPROF_ID 0x1001
#define MSTX_TOOL_MSSANITIZER_ID 0x1002
#define MSTX_TOOL_MSLEAKS_ID 0x1003
#define PINMEM_MSTX_TOOL_ID 0x70696e /* what mstxGetToolId gives */

#define MSTX_MEM_PERMISSIONS_REGION_FLAGS_NONE 0x0
#define MSTX_MEM_PERMISSIONS_REGION_FLAGS_READ 0x1
#define MSTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE 0x2
#define MSTX_MEM_PERMISSIONS_REGION_FLAGS_SHARED 0x4 /* accepted, and adds no access */

typedef uint64_t mstxRangeId;
typedef void *aclrtStream; /* ignored */

typedef struct mstxDomainRegistration_st mstxDomainRegistration_t, *mstxDomainHandle_t;
typedef struct mstxMemHeap_st mstxMemHeap_t, *mstxMemHeapHandle_t;
typedef struct mstxMemRegion_st mstxMemRegion_t, *mstxMemRegionHandle_t;

__attribute__((unused)) static mstxDomainRegistration_t *const globalDomain = NULL;

typedef enum mstxMemHeapUsageType { MSTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR = 0 } mstxMemHeapUsageType;
typedef enum mstxMemType { MSTX_MEM_TYPE_VIRTUAL_ADDRESS = 0 } mstxMemType;
typedef enum mstxMemRegionRefType {
    MSTX_MEM_REGION_REF_TYPE_POINTER = 0,
    MSTX_MEM_REGION_REF_TYPE_HANDLE = 1
} mstxMemRegionRefType;

typedef struct mstxMemVirtualRangeDesc_t {
    uint32_t deviceId; /* ignored */
    void const *ptr;
    uint64_t size;
} mstxMemVirtualRangeDesc_t;

typedef struct mstxMemHeapDesc_t {
    mstxMemHeapUsageType usage;
    mstxMemType type;
    void const *typeSpecificDesc; /* an mstxMemVirtualRangeDesc_t */
} mstxMemHeapDesc_t;

typedef struct mstxMemRegionsRegisterBatch_t {
    mstxMemHeapHandle_t heap; /* may be NULL */
    mstxMemType regionType;
    size_t regionCount;
    void const *regionDescArray;                 /* of mstxMemVirtualRangeDesc_t */
    mstxMemRegionHandle_t *regionHandleArrayOut; /* may be NULL; a region that is refused gets NULL */
} mstxMemRegionsRegisterBatch_t;

typedef struct mstxMemRegionRef_t {
    mstxMemRegionRefType refType;
    union {
        void const *pointer; /* the newest region that starts here */
        mstxMemRegionHandle_t handle;
    };
} mstxMemRegionRef_t;

typedef struct mstxMemRegionsUnregisterBatch_t {
    size_t refCount;
    mstxMemRegionRef_t const *refArray;
} mstxMemRegionsUnregisterBatch_t;

typedef struct mstxMemPermissionsAssignRegionsDesc_t {
    uint32_t flags;
    mstxMemRegionRef_t region;
} mstxMemPermissionsAssignRegionsDesc_t;

typedef struct mstxMemPermissionsAssignBatch_t {
    size_t regionCount;
    mstxMemPermissionsAssignRegionsDesc_t const *regionDescArray;
} mstxMemPermissionsAssignBatch_t;

/* The symbols have pinmem's prefix, so that they cannot clash with a real mstx in the same process. */
#define PINMEM_MSTX_SYMBOL(name) __asm__("pinmem_mstx_" #name)

/* The same name gives the same domain. It lasts until it has been destroyed as often as created. NULL on failure. */
PINMEM_API mstxDomainHandle_t mstxDomainCreateA(const char *name) PINMEM_MSTX_SYMBOL(domain_create);
PINMEM_API void mstxDomainDestroy(mstxDomainHandle_t domain) PINMEM_MSTX_SYMBOL(domain_destroy);

/* NULL on failure. Unregistering a heap drops its regions. */
PINMEM_API mstxMemHeapHandle_t mstxMemHeapRegister(mstxDomainHandle_t domain, mstxMemHeapDesc_t const *desc)
    PINMEM_MSTX_SYMBOL(heap_register);
PINMEM_API void mstxMemHeapUnregister(mstxDomainHandle_t domain, mstxMemHeapHandle_t heap)
    PINMEM_MSTX_SYMBOL(heap_unregister);

/* Regions may overlap. The registry then shows the earlier one, and the later once its bytes are free. */
PINMEM_API void mstxMemRegionsRegister(mstxDomainHandle_t domain, mstxMemRegionsRegisterBatch_t const *desc)
    PINMEM_MSTX_SYMBOL(regions_register);
PINMEM_API void mstxMemRegionsUnregister(mstxDomainHandle_t domain, mstxMemRegionsUnregisterBatch_t const *desc)
    PINMEM_MSTX_SYMBOL(regions_unregister);
PINMEM_API void mstxMemPermissionsAssign(mstxDomainHandle_t domain, mstxMemPermissionsAssignBatch_t const *desc)
    PINMEM_MSTX_SYMBOL(permissions_assign);

/* A range's id is 0 on failure. It may end on another thread. */
PINMEM_API void mstxMarkA(const char *message, aclrtStream stream) PINMEM_MSTX_SYMBOL(mark);
PINMEM_API mstxRangeId mstxRangeStartA(const char *message, aclrtStream stream) PINMEM_MSTX_SYMBOL(range_start);
PINMEM_API void mstxRangeEnd(mstxRangeId id) PINMEM_MSTX_SYMBOL(range_end);
PINMEM_API void mstxDomainMarkA(mstxDomainHandle_t domain, const char *message, aclrtStream stream)
    PINMEM_MSTX_SYMBOL(domain_mark);
PINMEM_API mstxRangeId mstxDomainRangeStartA(mstxDomainHandle_t domain, const char *message, aclrtStream stream)
    PINMEM_MSTX_SYMBOL(domain_range_start);
PINMEM_API void mstxDomainRangeEnd(mstxDomainHandle_t domain, mstxRangeId id) PINMEM_MSTX_SYMBOL(domain_range_end);

PINMEM_API void mstxGetToolId(uint64_t *id) PINMEM_MSTX_SYMBOL(tool_id);

#ifdef __cplusplus
}
#endif
#endif
