// FillOnDevice as a kernel, for nvcc and hipcc.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#include "tests/gpu/fill.h"

static __global__ void Fill(unsigned char *bytes, unsigned char value, size_t size) {
    const size_t stride = size_t{gridDim.x} * blockDim.x;
    for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size; i += stride) bytes[i] = value;
}

gpuError_t FillOnDevice(void *device_ptr, int value, size_t size, gpuStream_t stream) {
    Fill<<<64, 256, 0, stream>>>(static_cast<unsigned char *>(device_ptr), static_cast<unsigned char>(value), size);
    return gpuGetLastError();
}
