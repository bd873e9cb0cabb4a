// For the files that define a vendor's functions, as the vendor's own header declares them.
#pragma once

#pragma GCC visibility push(default)
#include "examples/gpu.h"
#pragma GCC visibility pop

#include "tests/sim/engine.h"

namespace sim {

template <class Body>
gpuError_t Api(Call call, Body body) {
    return static_cast<gpuError_t>(RuntimeCall(call, body));
}

// A call that only reports a value.
template <class T>
gpuError_t Answer(Call call, T *output, T value) {
    return Api(call, [&] {
        *output = value;
        return kSuccess;
    });
}

}  // namespace sim

// Defines the form of a call that a file compiled for per-thread default streams links to. Its stream is `stream`.
#ifdef PINMEM_BACKEND_HIP
#define SIM_PER_THREAD_NAME(name) hip##name##_spt
#else
#define SIM_PER_THREAD_NAME(name) cuda##name##_ptsz
#endif
#define SIM_PER_THREAD(name, call, ...)                                                                   \
    extern "C" __attribute__((visibility("default"))) gpuError_t SIM_PER_THREAD_NAME(name)(__VA_ARGS__) { \
        if (!stream) stream = gpuStreamPerThread;                                                         \
        return (call);                                                                                    \
    }
