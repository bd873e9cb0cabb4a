/* What is particular to HIP on AMD in pinning and in choosing a device. ../gpu/scope.h says how it is used. */
#ifndef PINMEM_BACKENDS_HIP_MEMORY_H
#define PINMEM_BACKENDS_HIP_MEMORY_H

#ifndef __HIP_PLATFORM_AMD__
/* NOLINTNEXTLINE(bugprone-reserved-identifier): HIP's headers need it, and only hipcc sets it */
#define __HIP_PLATFORM_AMD__ 1
#endif

/* HIP defines __noinline__ as nothing, after which libstdc++'s <format> does not compile, nor in C++23 any stream. */
#if defined(__cplusplus) && __cplusplus > 201703L && !defined(__noinline__) && __has_include(<format>)
extern "C++" {
#include <format>
}
#endif
#include <hip/hip_runtime_api.h>

#define PINMEM_GPU(name) hip##name

/* Before this release hipDevicePrimaryCtxGetState may only say whether the device is the thread's current one. */
#define PINMEM_HIP_KNOWS_ACTIVE_DEVICES 50700000

/* HIP maps all pinned memory. Its Mapped flag asks for coherence as well, so non-coherent memory goes without it. */
static inline int pinmem_vendor_alloc(void **ptr, size_t size, unsigned flags) {
    unsigned kind = flags & PINMEM_NONCOHERENT ? hipHostMallocNonCoherent : hipHostMallocMapped | hipHostMallocCoherent;
    if (flags & PINMEM_WRITE_COMBINED) kind |= hipHostMallocWriteCombined;
    return (int)hipHostMalloc(ptr, size, hipHostMallocPortable | kind);
}

static inline int pinmem_vendor_free(void *ptr) {
    return (int)hipHostFree(ptr);
}

static inline unsigned pinmem_vendor_register_flags(unsigned flags) {
    unsigned kind = flags & PINMEM_NONCOHERENT ? hipExtHostRegisterCoarseGrained : hipHostRegisterDefault;
    return hipHostRegisterPortable | hipHostRegisterMapped | kind;
}

/* HIP reports pages that it could not pin as an invalid value. */
static inline int pinmem_vendor_register_failure(int code) {
    return code == hipErrorInvalidValue ? hipErrorOutOfMemory : code;
}

/* Registered memory may have another address on the device, and its speed has not been measured. */
static inline int pinmem_vendor_prefers_registering(bool *prefers) {
    *prefers = false;
    return 0;
}

/* Where the runtime cannot tell, every device counts as in use. */
static inline int pinmem_vendor_device_in_use(int device, bool *in_use) {
    int version = 0;
    int active = 1;
    unsigned flags = 0;
    int code = (int)hipRuntimeGetVersion(&version);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* it has no successor */
    if (!code && version >= PINMEM_HIP_KNOWS_ACTIVE_DEVICES)
        code = (int)hipDevicePrimaryCtxGetState(device, &flags, &active);
#pragma GCC diagnostic pop
    *in_use = !code && active;
    return code;
}

/* Whether the thread is on a device that the process uses, or has no other to be on. */
static inline int pinmem_vendor_thread_has_context(bool *has_context) {
    int count = 0;
    int device = 0;
    int code = (int)hipGetDeviceCount(&count); /* the one call that says NoDevice in every release */
    *has_context = !code && count == 1;
    if (code || *has_context) return code;
    code = (int)hipGetDevice(&device);
    return code ? code : pinmem_vendor_device_in_use(device, has_context);
}

/* hipSetDevice only sets a variable of the thread's. */
static inline int pinmem_vendor_switch_device(int device, int *home) {
    int code = (int)hipGetDevice(home);
    return code ? code : (int)hipSetDevice(device);
}

static inline int pinmem_vendor_switch_back(int home) {
    return (int)hipSetDevice(home);
}

#endif
