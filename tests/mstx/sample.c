/* mstx's documented sequence of calls, in C, with the layouts that programs built on its own header rely on. */
#include <pinmem/compat/mstx.h>

_Static_assert(sizeof(mstxMemVirtualRangeDesc_t) == 24 && offsetof(mstxMemVirtualRangeDesc_t, size) == 16, "");
_Static_assert(sizeof(mstxMemHeapDesc_t) == 16 && offsetof(mstxMemHeapDesc_t, type) == 4, "");
_Static_assert(sizeof(mstxMemRegionsRegisterBatch_t) == 40 &&
                   offsetof(mstxMemRegionsRegisterBatch_t, regionCount) == 16,
               "");
_Static_assert(sizeof(mstxMemRegionRef_t) == 16 && offsetof(mstxMemRegionRef_t, handle) == 8, "");
_Static_assert(sizeof(mstxMemRegionsUnregisterBatch_t) == 16 &&
                   offsetof(mstxMemRegionsUnregisterBatch_t, refArray) == 8,
               "");
_Static_assert(sizeof(mstxMemPermissionsAssignRegionsDesc_t) == 24 &&
                   offsetof(mstxMemPermissionsAssignRegionsDesc_t, region) == 8,
               "");
_Static_assert(sizeof(mstxMemPermissionsAssignBatch_t) == 16 &&
                   offsetof(mstxMemPermissionsAssignBatch_t, regionDescArray) == 8,
               "");

/* Calls `between` while 256 bytes at ptr are registered in the global domain, with no heap. */
void RunMstxSample(const void *ptr, void (*between)(void)) {
    mstxMemVirtualRangeDesc_t range = {.ptr = ptr, .size = 256};
    mstxMemRegionRef_t regionRef[1] = {{.refType = MSTX_MEM_REGION_REF_TYPE_HANDLE}};
    mstxMemRegionsRegisterBatch_t batch = {
        .regionCount = 1, .regionDescArray = &range, .regionHandleArrayOut = &regionRef[0].handle};
    mstxMemRegionsRegister(globalDomain, &batch);
    between();

    mstxMemRegionsUnregisterBatch_t refsDesc = {0};
    refsDesc.refCount = 1;
    refsDesc.refArray = regionRef;
    mstxMemRegionsUnregister(globalDomain, &refsDesc);
}
