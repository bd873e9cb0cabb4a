/* What is particular to CUDA in pinning and in choosing a device. ../gpu/scope.h says how it is used. */
#ifndef PINMEM_BACKENDS_CUDA_MEMORY_H
#define PINMEM_BACKENDS_CUDA_MEMORY_H

#include "driver.h"

#define PINMEM_GPU(name) cuda##name

static inline int pinmem_vendor_alloc(void **ptr, size_t size, unsigned flags) {
    unsigned kind = flags & PINMEM_WRITE_COMBINED ? cudaHostAllocWriteCombined : cudaHostAllocDefault;
    return (int)cudaHostAlloc(ptr, size, cudaHostAllocPortable | cudaHostAllocMapped | kind);
}

static inline int pinmem_vendor_free(void *ptr) {
    return (int)cudaFreeHost(ptr);
}

static inline unsigned pinmem_vendor_register_flags(unsigned flags) {
    (void)flags;
    return cudaHostRegisterPortable | cudaHostRegisterMapped;
}

static inline int pinmem_vendor_register_failure(int code) {
    return code;
}

/* A kernel may take cudaHostAlloc's pointer as it is, but a registered one only where every device says so. */
static inline int pinmem_vendor_prefers_registering(bool *prefers) {
    int count = 0;
    int able = 1;
    int code = (int)cudaGetDeviceCount(&count);
    for (int device = 0; !code && able && device < count; device++) {
        code = (int)cudaDeviceGetAttribute(&able, cudaDevAttrHostRegisterSupported, device);
        if (!code && able)
            code = (int)cudaDeviceGetAttribute(&able, cudaDevAttrCanUseHostPointerForRegisteredMem, device);
    }
    *prefers = able;
    return code;
}

/* Whether a runtime call on this thread would use a context that exists, be it a primary one or the application's. */
static inline int pinmem_vendor_thread_has_context(bool *has_context) {
    struct pinmem_cuda_driver driver;
    struct CUctx_st *context = NULL;
    int code = pinmem_cuda_driver_get(&driver);
    if (!code) code = driver.context_get_current(&context);
    *has_context = !code && context;
    return code;
}

static inline int pinmem_vendor_device_in_use(int device, bool *in_use) {
    struct pinmem_cuda_driver driver;
    int handle = 0;
    int active = 0;
    unsigned flags = 0;
    int code = pinmem_cuda_driver_get(&driver);
    if (!code) code = driver.device_get(&handle, device);
    if (!code) code = driver.primary_get_state(handle, &flags, &active);
    *in_use = !code && active;
    return code;
}

/* Pushes the device's primary context, which the runtime then uses. Going back by cudaSetDevice would create a context
 * on the thread's old device, and would unbind one that the application made with the driver. */
static inline int pinmem_vendor_switch_device(int device, int *home) {
    struct pinmem_cuda_driver driver;
    struct CUctx_st *context = NULL;
    int handle = 0;
    bool in_use = false;
    *home = 0; /* the driver's stack remembers it */
    int code = pinmem_vendor_device_in_use(device, &in_use);
    if (!code) code = pinmem_cuda_driver_get(&driver);
    if (!code) code = driver.device_get(&handle, device);
    if (!code) code = driver.primary_retain(&context, handle);
    /* A context that this call created keeps its reference, so that the events made in it outlive the switch. */
    if (!code && in_use) code = driver.primary_release(handle);
    return code ? code : driver.context_push(context);
}

static inline int pinmem_vendor_switch_back(int home) {
    struct pinmem_cuda_driver driver;
    struct CUctx_st *context = NULL;
    (void)home;
    int code = pinmem_cuda_driver_get(&driver);
    return code ? code : driver.context_pop(&context);
}

#endif
