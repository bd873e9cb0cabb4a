// The functions that only CUDA has, with the driver's calls on contexts. A context's handle is its Device.
#include <string_view>

#include "tests/sim/api.h"

using namespace sim;

namespace {

constexpr int kInvalidContext = 201;

int DeviceGet(int *handle, int device) {
    return DriverCall(Call::kContextQuery, [&] {
        if (!IsDevice(device)) return kInvalidDevice;
        *handle = device;
        return kSuccess;
    });
}

int PrimaryGetState(int device, unsigned *flags, int *active) {
    return DriverCall(Call::kContextQuery, [&] {
        *flags = 0;
        *active = engine.devices[device].active;
        return kSuccess;
    });
}

int PrimaryRetain(Device **context, int device) {
    return DriverCall(Call::kContextPush, [&] {
        Lock lock(engine.mutex);
        *context = &engine.devices[device];
        // The reference that creates a context is the one that keeps it.
        if ((*context)->active.exchange(true)) (*context)->references++;
        return kSuccess;
    });
}

int PrimaryRelease(int device) {
    return DriverCall(Call::kContextPush, [&] {
        Lock lock(engine.mutex);
        if (engine.devices[device].references-- > 0) return kSuccess;
        lock.unlock();
        ResetDevice(device);
        return kSuccess;
    });
}

int ContextGetCurrent(Device **context) {
    return DriverCall(Call::kContextQuery, [&] {
        *context = self.bound ? &engine.devices[self.device] : nullptr;
        return kSuccess;
    });
}

int ContextPush(Device *context) {
    return DriverCall(Call::kContextPush, [&] {
        if (self.depth == static_cast<int>(std::size(self.pushed))) Violation("contexts are pushed and never popped");
        self.pushed[self.depth++] = {self.device, self.bound};
        self.device = context->legacy.device;
        self.bound = true;
        return kSuccess;
    });
}

int ContextPop(Device **context) {
    return DriverCall(Call::kContextPop, [&]() -> int {
        if (self.depth == 0) return kInvalidContext;
        *context = &engine.devices[self.device];
        self.device = self.pushed[--self.depth].device;
        self.bound = self.pushed[self.depth].bound;
        return kSuccess;
    });
}

cudaError_t FindDriverFunction(std::string_view name, void **function, cudaDriverEntryPointQueryResult *result) {
    const std::pair<std::string_view, void *> functions[] = {
        {"cuDeviceGet", reinterpret_cast<void *>(DeviceGet)},
        {"cuDevicePrimaryCtxGetState", reinterpret_cast<void *>(PrimaryGetState)},
        {"cuDevicePrimaryCtxRetain", reinterpret_cast<void *>(PrimaryRetain)},
        {"cuDevicePrimaryCtxRelease", reinterpret_cast<void *>(PrimaryRelease)},
        {"cuCtxGetCurrent", reinterpret_cast<void *>(ContextGetCurrent)},
        {"cuCtxPushCurrent", reinterpret_cast<void *>(ContextPush)},
        {"cuCtxPopCurrent", reinterpret_cast<void *>(ContextPop)},
    };
    return Api(Call::kRuntimeQuery, [&] {
        *function = nullptr;
        for (auto [known, address] : functions) *function = known == name ? address : *function;
        if (result) *result = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
        return kSuccess;
    });
}

}  // namespace

cudaError_t cudaHostAlloc(void **ptr, size_t size, unsigned flags) {
    constexpr unsigned kKnown = cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
    return Api(Call::kHostAlloc,
               [&] { return flags & ~kKnown ? kInvalidValue : Allocate(Range::kAllocated, ptr, size, flags); });
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
    return Api(Call::kRuntimeQuery, [&] {
        if (!IsDevice(device)) return kInvalidDevice;
        const Registered support = engine.devices[device].registered;
        if (attribute == cudaDevAttrHostRegisterSupported) {
            *value = support != Registered::kUnsupported;
        } else if (attribute == cudaDevAttrCanUseHostPointerForRegisteredMem) {
            *value = support != Registered::kOtherAddress;
        } else {
            Violation("that attribute is not simulated");
        }
        return kSuccess;
    });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long /*flags*/) {
    return Api(Call::kGraph, [&] { return Instantiate(reinterpret_cast<void **>(exec), graph); });
}

// CUDA's own memory pool, for the program that measures against it. This one keeps nothing.
cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps * /*properties*/) {
    return Answer(Call::kRuntimeQuery, pool, reinterpret_cast<cudaMemPool_t>(&engine));
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/, void * /*value*/) {
    return Api(Call::kRuntimeQuery, [&] { return pool ? kSuccess : kInvalidValue; });
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
    return Api(Call::kRuntimeQuery, [&] { return pool ? kSuccess : kInvalidValue; });
}
cudaError_t cudaMallocFromPoolAsync(void **ptr, size_t size, cudaMemPool_t /*pool*/, cudaStream_t /*stream*/) {
    return cudaHostAlloc(ptr, size, cudaHostAllocDefault);
}
cudaError_t cudaFreeAsync(void *ptr, cudaStream_t /*stream*/) {
    return cudaFreeHost(ptr);
}

// The lookup of CUDA 12.5 and later, or the one before it, each also as it is named under per-thread default streams.
#define SIM_DRIVER_LOOKUP(name, ...)                                                                 \
    extern "C" __attribute__((visibility("default"))) cudaError_t name(                              \
        const char *symbol, void **function, __VA_ARGS__, cudaDriverEntryPointQueryResult *result) { \
        return FindDriverFunction(symbol, function, result);                                         \
    }
#if CUDART_VERSION >= 12050
SIM_DRIVER_LOOKUP(cudaGetDriverEntryPointByVersion, unsigned, unsigned long long)
SIM_DRIVER_LOOKUP(cudaGetDriverEntryPointByVersion_ptsz, unsigned, unsigned long long)
#else
SIM_DRIVER_LOOKUP(cudaGetDriverEntryPoint, unsigned long long)
SIM_DRIVER_LOOKUP(cudaGetDriverEntryPoint_ptsz, unsigned long long)
#endif
