/* The host backend has no devices. Its one stream, NULL, never has work pending. */
#ifndef PINMEM_BACKENDS_HOST_STREAMS_H
#define PINMEM_BACKENDS_HOST_STREAMS_H

#include "../streams.h"

static inline void pinmem_backend_enter(pinmem_backend_scope *scope) {
    (void)scope;
}

static inline void pinmem_backend_leave(pinmem_backend_scope *scope) {
    (void)scope;
}

static inline int pinmem_backend_wait_devices(void) {
    return 0;
}

static inline int pinmem_backend_pci_address(int device, char *address, int size) {
    (void)size;
    address[0] = '\0';
    return device < 0 ? ENODEV : 0;
}

static inline int pinmem_backend_current_device(pinmem_backend_scope *scope, int *device) {
    (void)scope;
    *device = 0;
    return 0;
}

static inline bool pinmem_backend_stream_is_per_thread(pinmem_stream stream) {
    (void)stream;
    return false;
}

static inline bool pinmem_backend_is_unloading(int code) {
    (void)code;
    return false;
}

static inline int pinmem_backend_event_create(pinmem_backend_scope *scope, int device, pinmem_backend_event *event) {
    (void)scope, (void)device;
    *event = NULL;
    return 0;
}

static inline int pinmem_backend_event_record(pinmem_backend_scope *scope, pinmem_backend_event event,
                                              pinmem_stream stream, int device, int current) {
    (void)scope, (void)event, (void)device, (void)current;
    return stream ? ENOTSUP : 0;
}

static inline int pinmem_backend_event_query(pinmem_backend_scope *scope, pinmem_backend_event event, bool *done) {
    (void)scope, (void)event;
    *done = true;
    return 0;
}

static inline void pinmem_backend_event_destroy(pinmem_backend_scope *scope, pinmem_backend_event event) {
    (void)scope, (void)event;
}

#endif
