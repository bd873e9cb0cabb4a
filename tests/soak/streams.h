// Streams and copies, which on the host backend are the NULL stream and memcpy.
#pragma once

#include <cstring>

#include "tests/soak/soak.h"

#ifdef PINMEM_BACKEND_HOST

inline void UseDevice(int /*number*/) {}
inline pinmem_stream CreateStream() {
    return nullptr;
}
inline void CopyLater(void *to, const void *from, size_t size, pinmem_stream /*stream*/) {
    std::memcpy(to, from, size);
}
inline void Finish(pinmem_stream /*stream*/) {}

#else
#include "examples/gpu.h"

inline void UseDevice(int number) {
    int count = 0;
    CHECK(gpuGetDeviceCount(&count) == gpuSuccess && gpuSetDevice(number % count) == gpuSuccess);
}

inline pinmem_stream CreateStream() {
    gpuStream_t stream = nullptr;
    CHECK(gpuStreamCreateWithFlags(&stream, gpuStreamNonBlocking) == gpuSuccess);
    return stream;
}

inline void CopyLater(void *to, const void *from, size_t size, pinmem_stream stream) {
    CHECK(gpuMemcpyAsync(to, from, size, GPU_NAME(MemcpyDefault), stream) == gpuSuccess);
}

inline void Finish(pinmem_stream stream) {
    CHECK(gpuStreamSynchronize(stream) == gpuSuccess);
}

#endif
