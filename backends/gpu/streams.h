/* The contract of ../streams.h on CUDA and HIP. */
#ifndef PINMEM_BACKENDS_GPU_STREAMS_H
#define PINMEM_BACKENDS_GPU_STREAMS_H

#include "scope.h"

#ifdef PINMEM_BACKENDS_CUDA_MEMORY_H
#include "../cuda/streams.h"
#else
#include "../hip/streams.h"
#endif

/* Gives a capture error if the stream is capturing, or is the legacy stream and so would wait for one that is. Asking
 * harms no capture. */
static inline int pinmem_gpu_refuse_capture(pinmem_backend_scope *scope, pinmem_stream stream) {
    enum PINMEM_GPU(StreamCaptureStatus) status = PINMEM_GPU(StreamCaptureStatusNone);
    int code = pinmem_gpu_note(scope, pinmem_vendor_capture_status(stream, &status));
    return code || status == PINMEM_GPU(StreamCaptureStatusNone) ? code : PINMEM_GPU(ErrorStreamCaptureUnsupported);
}

static inline int pinmem_gpu_wait_current_device(pinmem_backend_scope *scope) {
    int code = pinmem_gpu_refuse_capture(scope, NULL);
    return code ? code : pinmem_gpu_note(scope, (int)PINMEM_GPU(DeviceSynchronize)());
}

static inline int pinmem_gpu_wait_if_in_use(pinmem_backend_scope *scope, int device, int current) {
    bool in_use = false;
    int code = device == current ? pinmem_vendor_thread_has_context(&in_use) : 0;
    if (in_use) return pinmem_gpu_wait_current_device(scope);
    if (!code) code = pinmem_vendor_device_in_use(device, &in_use);
    if (code || !in_use) return pinmem_gpu_note(scope, code);
    code = pinmem_gpu_switch(scope, device);
    if (!code) code = pinmem_gpu_wait_current_device(scope);
    pinmem_gpu_restore(scope);
    return code;
}

static inline int pinmem_backend_wait_devices(void) {
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    int count = 0;
    int current = 0;
    int code = pinmem_gpu_note(&scope, (int)PINMEM_GPU(GetDeviceCount)(&count));
    if (!code && count > 1) code = pinmem_backend_current_device(&scope, &current);
    for (int device = 0; !code && device < count; device++) code = pinmem_gpu_wait_if_in_use(&scope, device, current);
    pinmem_backend_leave(&scope);
    return pinmem_gpu_forgive_unloading(code);
}

static inline int pinmem_backend_pci_address(int device, char *address, int size) {
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    int count = 0;
    int code = (int)PINMEM_GPU(GetDeviceCount)(&count); /* tells a missing GPU from a wrong number */
    if (!code) code = (int)PINMEM_GPU(DeviceGetPCIBusId)(address, size, device);
    if (code) address[0] = '\0';
    for (char *c = address; *c; c++) {
        if (*c >= 'A' && *c <= 'F') *c = (char)(*c - 'A' + 'a');
    }
    return pinmem_gpu_finish(&scope, code);
}

static inline int pinmem_backend_current_device(pinmem_backend_scope *scope, int *device) {
    if (scope->switched) pinmem_gpu_restore(scope);
    return pinmem_gpu_note(scope, (int)PINMEM_GPU(GetDevice)(device));
}

static inline bool pinmem_backend_stream_is_per_thread(pinmem_stream stream) {
    return stream == PINMEM_GPU(StreamPerThread);
}

static inline bool pinmem_backend_is_unloading(int code) {
    return code == PINMEM_GPU_UNLOADING;
}

static inline int pinmem_backend_event_create(pinmem_backend_scope *scope, int device, pinmem_backend_event *event) {
    int current = 0;
    int code = pinmem_backend_current_device(scope, &current);
    if (!code && device != current) code = pinmem_gpu_switch(scope, device);
    if (!code) code = pinmem_gpu_note(scope, pinmem_vendor_event_create(event));
    if (scope->switched) pinmem_gpu_restore(scope);
    return code;
}

static inline int pinmem_backend_event_record(pinmem_backend_scope *scope, pinmem_backend_event event,
                                              pinmem_stream stream, int device, int current) {
    if (scope->switched) pinmem_gpu_restore(scope);
    int code = device == current ? 0 : pinmem_gpu_switch(scope, device); /* the default streams are the device's */
    if (!code) code = pinmem_gpu_refuse_capture(scope, stream);
    if (!code) code = pinmem_gpu_note(scope, pinmem_vendor_event_record(event, stream));
    if (scope->switched) pinmem_gpu_restore(scope);
    return code;
}

static inline int pinmem_backend_event_query(pinmem_backend_scope *scope, pinmem_backend_event event, bool *done) {
    int code = pinmem_gpu_relax(scope);
    if (!code) code = pinmem_vendor_event_query(scope, event);
    *done = !pinmem_gpu_forgive_unloading(code);
    /* NotReady becomes the last error only on HIP before 7, where restoring the capture mode replaces it. */
    if (code == PINMEM_GPU(ErrorNotReady)) return 0;
    pinmem_gpu_note(scope, code);
    return *done ? 0 : code;
}

static inline void pinmem_backend_event_destroy(pinmem_backend_scope *scope, pinmem_backend_event event) {
    (void)pinmem_gpu_relax(scope); /* for the device that it borrows */
    pinmem_gpu_note(scope, pinmem_vendor_event_destroy(event));
}

#endif
