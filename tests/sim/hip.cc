// The functions that only HIP has.
#include "tests/sim/api.h"

using namespace sim;

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned flags) {
    constexpr unsigned kBoth = hipHostMallocCoherent | hipHostMallocNonCoherent;
    return Api(Call::kHostAlloc, [&] {
        return (flags & kBoth) == kBoth ? kInvalidValue : Allocate(Range::kAllocated, ptr, size, flags);
    });
}

hipError_t hipGraphInstantiate(hipGraphExec_t *exec, hipGraph_t graph, hipGraphNode_t * /*failed*/, char * /*log*/,
                               size_t /*log_size*/) {
    return Api(Call::kGraph, [&] { return Instantiate(reinterpret_cast<void **>(exec), graph); });
}

// The one call that every release lets a destroyed stream be given to. It sets no error.
int hipGetStreamDeviceId(hipStream_t stream) {
    int device = -1;
    DriverCall(Call::kStreamDevice, [&] {
        device = StreamDevice(stream);
        return kSuccess;
    });
    return device;
}

hipError_t hipRuntimeGetVersion(int *version) {
    return Answer(Call::kRuntimeQuery, version, engine.hip_version.load());
}

hipError_t hipDevicePrimaryCtxGetState(hipDevice_t device, unsigned *flags, int *active) {
    return Api(Call::kContextQuery, [&] {
        if (!IsDevice(device)) return kInvalidDevice;
        *flags = 0;
        *active = HipBefore(kHip57) ? device == self.device : engine.devices[device].active.load();
        return kSuccess;
    });
}
