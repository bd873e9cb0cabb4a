// An NVTX tool that writes down the calls that it gets. Built under compute-sanitizer's name, it is the driver too.
#if __has_include(<nvtx3/nvToolsExtMemCudaRt.h>)
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMemCudaRt.h>

#include <sstream>
#include <string>
#include <utility>

namespace {

std::ostringstream calls;
uintptr_t last_handle;
uintptr_t cuda_memory_end;

template <class Handle>
Handle NewHandle() {
    calls << " = " << reinterpret_cast<void *>(++last_handle) << '\n';
    return reinterpret_cast<Handle>(last_handle);
}

std::ostream &Log(const char *call, nvtxDomainHandle_t domain) {
    return calls << call << " in " << domain << ':';
}

template <class Desc>
std::ostream &Log(const char *call, nvtxDomainHandle_t domain, const Desc *desc, bool sound) {
    sound = sound && desc->extCompatID == NVTX_EXT_COMPATID_MEM && desc->structSize == sizeof *desc;
    return Log(call, domain) << (sound ? "" : " MALFORMED");
}

std::string Range(uint32_t type, size_t size, const void *desc) {
    const auto *range = static_cast<const nvtxMemVirtualRangeDesc_t *>(desc);
    if (type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || size != sizeof *range) return " MALFORMED";
    return (std::ostringstream() << ' ' << range->ptr << '+' << range->size).str();
}

nvtxDomainHandle_t DomainCreate(const char *name) {
    calls << "domain " << name;
    return NewHandle<nvtxDomainHandle_t>();
}

void DomainDestroy(nvtxDomainHandle_t domain) {
    Log("destroy", domain) << '\n';
}

nvtxMemHeapHandle_t HeapRegister(nvtxDomainHandle_t domain, const nvtxMemHeapDesc_t *desc) {
    Log("heap", domain, desc, desc->usage == NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR)
        << Range(desc->type, desc->typeSpecificDescSize, desc->typeSpecificDesc);
    if (desc->messageType == NVTX_MESSAGE_TYPE_ASCII) calls << ' ' << desc->message.ascii;
    return NewHandle<nvtxMemHeapHandle_t>();
}

void HeapUnregister(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap) {
    Log("unregister heap", domain) << ' ' << heap << '\n';
}

void HeapReset(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap) {
    Log("reset", domain) << ' ' << heap << '\n';
}

void Register(nvtxDomainHandle_t domain, const nvtxMemRegionsRegisterBatch_t *desc) {
    Log("region", domain, desc, desc->regionCount == 1)
        << Range(desc->regionType, desc->regionDescElementSize, desc->regionDescElements) << " of " << desc->heap
        << '\n';
}

void Resize(nvtxDomainHandle_t domain, const nvtxMemRegionsResizeBatch_t *desc) {
    Log("resize", domain, desc, desc->regionDescCount == 1)
        << Range(desc->regionType, desc->regionDescElementSize, desc->regionDescElements) << '\n';
}

void Unregister(nvtxDomainHandle_t domain, const nvtxMemRegionsUnregisterBatch_t *desc) {
    Log("unregister", domain, desc, desc->refCount == 1 && desc->refType == NVTX_MEM_REGION_REF_TYPE_POINTER)
        << ' ' << desc->refElements->pointer << '\n';
}

void Name(nvtxDomainHandle_t domain, const nvtxMemRegionsNameBatch_t *desc) {
    const auto *region = desc->regionElements;
    Log("name", domain, desc, desc->regionCount == 1 && region->regionRefType == NVTX_MEM_REGION_REF_TYPE_POINTER)
        << ' ' << region->region.pointer << ' ' << region->name.ascii << '\n';
}

nvtxMemPermissionsHandle_t ProcessWide(nvtxDomainHandle_t /*domain*/) {
    return reinterpret_cast<nvtxMemPermissionsHandle_t>(&last_handle);
}

void Permit(nvtxDomainHandle_t domain, const nvtxMemPermissionsAssignBatch_t *desc) {
    const auto *region = desc->regionElements;
    Log("permit", domain, desc,
        desc->permissions == ProcessWide(domain) && desc->regionCount == 1 &&
            region->regionRefType == NVTX_MEM_REGION_REF_TYPE_POINTER)
        << ' ' << region->region.pointer << ' ' << region->flags << '\n';
}

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
    NvtxFunctionTable table;
    unsigned size;
    const auto *callbacks = static_cast<const NvtxExportTableCallbacks *>(get_export_table(NVTX_ETID_CALLBACKS));
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size)) return 0;
    *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(DomainCreate);
    *table[NVTX_CBID_CORE2_DomainDestroy] = reinterpret_cast<NvtxFunctionPointer>(DomainDestroy);
    return 1;
}

// NVTX's types are hidden, and in C++ so would a function be that takes one.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module) {
    if (module->moduleId != NVTX_EXT_MODULEID_MEM) return 0;
    intptr_t *slots = module->segments->functionSlots;
    slots[NVTX3EXT_CBID_nvtxMemHeapRegister] = reinterpret_cast<intptr_t>(HeapRegister);
    slots[NVTX3EXT_CBID_nvtxMemHeapUnregister] = reinterpret_cast<intptr_t>(HeapUnregister);
    slots[NVTX3EXT_CBID_nvtxMemHeapReset] = reinterpret_cast<intptr_t>(HeapReset);
    slots[NVTX3EXT_CBID_nvtxMemRegionsRegister] = reinterpret_cast<intptr_t>(Register);
    slots[NVTX3EXT_CBID_nvtxMemRegionsResize] = reinterpret_cast<intptr_t>(Resize);
    slots[NVTX3EXT_CBID_nvtxMemRegionsUnregister] = reinterpret_cast<intptr_t>(Unregister);
    slots[NVTX3EXT_CBID_nvtxMemRegionsName] = reinterpret_cast<intptr_t>(Name);
    slots[NVTX3EXT_CBID_nvtxMemPermissionsAssign] = reinterpret_cast<intptr_t>(Permit);
    slots[NVTX3EXT_CBID_nvtxMemCudaGetProcessWidePermissions] = reinterpret_cast<intptr_t>(ProcessWide);
    return 1;
}

// Initialises the driver, which then knows the addresses below `end`.
extern "C" void SetCudaMemory(uintptr_t end) {
    cuda_memory_end = end;
}

// NOLINTNEXTLINE(readability-non-const-parameter): cuda.h declares it
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data, CUdeviceptr ptr) {
    if (!cuda_memory_end) return CUDA_ERROR_NOT_INITIALIZED;
    if (count != 1 || *attributes != CU_POINTER_ATTRIBUTE_MEMORY_TYPE) return CUDA_ERROR_INVALID_VALUE;
    *static_cast<unsigned *>(*data) = ptr < cuda_memory_end ? CU_MEMORYTYPE_HOST : 0;
    return CUDA_SUCCESS;
}

// A line for each call since the last time.
extern "C" const char *TakeNvtxCalls() {
    static std::string taken;
    return (taken = std::exchange(calls, {}).str()).c_str();
}
#endif
