/* Looking after a thread's last error, capture mode and current device on CUDA and HIP. Each is changed only when a
 * call needs it, so a scope in which nothing fails and nothing is polled makes no vendor call of its own.
 *
 * A vendor's memory.h defines PINMEM_GPU(name), which puts the vendor's prefix before a name that both share, and the
 * pinmem_vendor_ functions for all that differs. The vendors number their shared error codes alike. */
#ifndef PINMEM_BACKENDS_GPU_SCOPE_H
#define PINMEM_BACKENDS_GPU_SCOPE_H

#include "../scope.h"

/* HIP on NVIDIA is a set of inline wrappers over the CUDA runtime, with CUDA's streams and CUDA's rules. */
#if defined(PINMEM_BACKEND_CUDA) || defined(__HIP_PLATFORM_NVIDIA__) || defined(__NVCC__)
#include "../cuda/memory.h"
#else
#include "../hip/memory.h"
#endif

/* The codes that the vendors name differently, or that only one of them has. */
enum {
    PINMEM_GPU_OUT_OF_MEMORY = 2,
    PINMEM_GPU_UNLOADING = 4,
    PINMEM_GPU_STUB_DRIVER = 34,
    PINMEM_GPU_DEVICES_UNAVAILABLE = 46,
    PINMEM_GPU_INVALID_HANDLE = 400,
    PINMEM_GPU_DRIVER_MISMATCH = 803,
    PINMEM_GPU_DRIVER_NOT_FOR_DEVICE = 804
};

static inline bool pinmem_gpu_is_capture_error(int code) {
    return code >= PINMEM_GPU(ErrorStreamCaptureUnsupported) && code <= PINMEM_GPU(ErrorStreamCaptureWrongThread);
}

/* Every vendor call's result passes through here. */
static inline int pinmem_gpu_note(pinmem_backend_scope *scope, int code) {
    if (code) scope->last_error = code;
    return code;
}

/* Makes a device current until pinmem_gpu_restore. */
static inline int pinmem_gpu_switch(pinmem_backend_scope *scope, int device) {
    int code = pinmem_gpu_note(scope, pinmem_vendor_switch_device(device, &scope->home_device));
    scope->switched = !code;
    return code;
}

/* Gives the thread back its capture mode and its device. */
static inline void pinmem_gpu_restore(pinmem_backend_scope *scope) {
    if (scope->relaxed) {
        enum PINMEM_GPU(StreamCaptureMode) mode = (enum PINMEM_GPU(StreamCaptureMode))scope->capture_mode;
        pinmem_gpu_note(scope, (int)PINMEM_GPU(ThreadExchangeStreamCaptureMode)(&mode));
    }
    if (scope->switched) pinmem_gpu_note(scope, pinmem_vendor_switch_back(scope->home_device));
    scope->relaxed = scope->switched = false;
}

/* A thread that never chose a device is on device 0, where almost any call would create a context. Such a thread
 * borrows a device that the process uses, if there is one. */
static inline int pinmem_gpu_borrow_device(pinmem_backend_scope *scope) {
    bool in_use = false;
    int count = 0;
    int code = pinmem_vendor_thread_has_context(&in_use);
    if (code || in_use) return pinmem_gpu_note(scope, code);
    code = (int)PINMEM_GPU(GetDeviceCount)(&count);
    for (int device = 0; !code && device < count; device++) {
        code = pinmem_vendor_device_in_use(device, &in_use);
        if (!code && in_use) return pinmem_gpu_switch(scope, device);
    }
    return pinmem_gpu_note(scope, code);
}

/* Readies the thread for pinning, unpinning and polling. In any capture mode but the relaxed one, these would break
 * another thread's capture. */
static inline int pinmem_gpu_relax(pinmem_backend_scope *scope) {
    if (scope->relaxed) return 0;
    int code = scope->switched ? 0 : pinmem_gpu_borrow_device(scope);
    if (code) return code;
    enum PINMEM_GPU(StreamCaptureMode) mode = PINMEM_GPU(StreamCaptureModeRelaxed);
    code = pinmem_gpu_note(scope, (int)PINMEM_GPU(ThreadExchangeStreamCaptureMode)(&mode));
    scope->capture_mode = (int)mode;
    scope->relaxed = !code;
    return code;
}

/* The last error needs no saving: a call that succeeds leaves it alone, and one that fails replaces it for good. HIP
 * before 7 replaces it in every call. */
static inline void pinmem_backend_enter(pinmem_backend_scope *scope) {
    scope->last_error = scope->capture_mode = scope->home_device = 0;
    scope->relaxed = scope->switched = false;
}

static inline void pinmem_backend_leave(pinmem_backend_scope *scope) {
    pinmem_gpu_restore(scope);
    /* A failure in the driver, or a refusal of our own, leaves the application's error in place. */
    if (scope->last_error && (int)PINMEM_GPU(PeekAtLastError)() == scope->last_error) (void)PINMEM_GPU(GetLastError)();
    scope->last_error = 0;
}

/* Leaves the scope after its last vendor call, which gave `code`. */
static inline int pinmem_gpu_finish(pinmem_backend_scope *scope, int code) {
    pinmem_gpu_note(scope, code);
    pinmem_backend_leave(scope);
    return code;
}

/* A runtime that is being unloaded has finished its work, and takes its memory with it. */
static inline int pinmem_gpu_forgive_unloading(int code) {
    return code == PINMEM_GPU_UNLOADING ? 0 : code;
}

#endif
