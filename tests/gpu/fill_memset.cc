// FillOnDevice where no kernel compiler is at hand: the runtime's own fill.
#include "tests/gpu/fill.h"

gpuError_t FillOnDevice(void *device_ptr, int value, size_t size, gpuStream_t stream) {
    return gpuMemsetAsync(device_ptr, value, size, stream);
}
