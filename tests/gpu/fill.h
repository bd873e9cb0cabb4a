// Has the current device write memory in place. It is a kernel of our own in the programs of tools/gpu-check.
#pragma once

#include <cstddef>

#include "examples/gpu.h"

gpuError_t FillOnDevice(void *device_ptr, int value, size_t size, gpuStream_t stream);
