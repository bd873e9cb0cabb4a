/* The contract of ../memory.h on CUDA and HIP. */
#ifndef PINMEM_BACKENDS_GPU_MEMORY_H
#define PINMEM_BACKENDS_GPU_MEMORY_H

#include "scope.h"

#define PINMEM_BACKEND_IS_GPU 1

static inline pinmem_status pinmem_backend_status(int code) {
    switch (code) {
    case 0:
        return PINMEM_OK;
    case PINMEM_GPU(ErrorInvalidValue):
    case PINMEM_GPU(ErrorInvalidDevice):
    case PINMEM_GPU_INVALID_HANDLE:
        return PINMEM_ERR_ARGUMENT;
    case PINMEM_GPU_OUT_OF_MEMORY:
    case PINMEM_GPU(ErrorOperatingSystem): /* the kernel would not lock the pages */
        return PINMEM_ERR_NO_MEMORY;
    case PINMEM_GPU(ErrorInsufficientDriver):
    case PINMEM_GPU(ErrorNoDevice):
    case PINMEM_GPU_STUB_DRIVER:
    case PINMEM_GPU_DEVICES_UNAVAILABLE:
    case PINMEM_GPU_DRIVER_MISMATCH:
    case PINMEM_GPU_DRIVER_NOT_FOR_DEVICE:
        return PINMEM_ERR_NO_DEVICE;
    case PINMEM_GPU(ErrorHostMemoryAlreadyRegistered):
        return PINMEM_ERR_OVERLAP;
    case PINMEM_GPU(ErrorHostMemoryNotRegistered):
        return PINMEM_ERR_INVALID_PTR;
    case PINMEM_GPU(ErrorNotSupported):
        return PINMEM_ERR_UNSUPPORTED;
    default:
        return pinmem_gpu_is_capture_error(code) ? PINMEM_ERR_CAPTURE : PINMEM_ERR_BACKEND;
    }
}

static inline const char *pinmem_backend_strerror(int code) {
    return PINMEM_GPU(GetErrorString)((PINMEM_GPU(Error_t))code);
}

static inline int pinmem_backend_alloc(void **ptr, size_t size, unsigned flags) {
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    int code = pinmem_gpu_relax(&scope);
    if (!code) code = pinmem_vendor_alloc(ptr, size, flags);
    if (code) *ptr = NULL;
    return pinmem_gpu_finish(&scope, code);
}

static inline int pinmem_backend_free(void *ptr) {
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    int code = pinmem_gpu_relax(&scope);
    if (!code) code = pinmem_vendor_free(ptr);
    return pinmem_gpu_forgive_unloading(pinmem_gpu_finish(&scope, code));
}

static inline int pinmem_backend_register(void *ptr, size_t size, unsigned flags) {
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    int code = pinmem_gpu_relax(&scope);
    if (!code) code = (int)PINMEM_GPU(HostRegister)(ptr, size, pinmem_vendor_register_flags(flags));
    return pinmem_vendor_register_failure(pinmem_gpu_finish(&scope, code));
}

static inline int pinmem_backend_unregister(void *ptr, size_t size) {
    (void)size;
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    int code = pinmem_gpu_relax(&scope);
    if (!code) code = (int)PINMEM_GPU(HostUnregister)(ptr);
    return pinmem_gpu_forgive_unloading(pinmem_gpu_finish(&scope, code));
}

static inline bool pinmem_backend_prefers_registering(void) {
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    bool prefers = false;
    return !pinmem_gpu_finish(&scope, pinmem_vendor_prefers_registering(&prefers)) && prefers;
}

static inline int pinmem_backend_device_pointer(void *ptr, void **device_ptr) {
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    int code = (int)PINMEM_GPU(HostGetDevicePointer)(device_ptr, ptr, 0);
    if (code) *device_ptr = NULL;
    return pinmem_gpu_finish(&scope, code);
}

#endif
