/* Devices, streams and events, on the backend that was chosen at compile time. Not a public interface.
 *
 * The conventions are those of memory.h, except that the calls on streams and events go between pinmem_backend_enter
 * and pinmem_backend_leave, so that several share the cost of looking after the thread's state. */
#ifndef PINMEM_BACKENDS_STREAMS_H
#define PINMEM_BACKENDS_STREAMS_H

#include "memory.h"
#include "scope.h"

typedef void *pinmem_backend_event;

/* Waits for all work on every device that the process uses. It succeeds when the runtime is being unloaded. While a
 * stream is capturing it gives a code that maps to CAPTURE, and the capture of a non-blocking stream is lost. */
static inline int pinmem_backend_wait_devices(void);

/* Writes a device's PCI address as sysfs spells it, or "" if it has none. An unknown device maps to ARGUMENT. */
static inline int pinmem_backend_pci_address(int device, char *address, int size);

static inline int pinmem_backend_current_device(pinmem_backend_scope *scope, int *device);

/* Whether this one handle names a different stream in each thread. */
static inline bool pinmem_backend_stream_is_per_thread(pinmem_stream stream);

/* Whether the runtime has been unloaded, as at exit. No work is pending then. */
static inline bool pinmem_backend_is_unloading(int code);

/* Creates an event on a device, which need not be the current one. */
static inline int pinmem_backend_event_create(pinmem_backend_scope *scope, int device, pinmem_backend_event *event);

/* Records an event on a stream of the event's device, given `current`, the thread's current device. A capturing stream
 * gives a code that maps to CAPTURE, and its capture goes on unharmed. */
static inline int pinmem_backend_event_record(pinmem_backend_scope *scope, pinmem_backend_event event,
                                              pinmem_stream stream, int device, int current);

/* Sets *done without waiting. An event of an unloaded runtime is done. One that the runtime will not query during a
 * capture gives a code that maps to CAPTURE, and the capture goes on unharmed. */
static inline int pinmem_backend_event_query(pinmem_backend_scope *scope, pinmem_backend_event event, bool *done);

static inline void pinmem_backend_event_destroy(pinmem_backend_scope *scope, pinmem_backend_event event);

#if defined(PINMEM_BACKEND_HOST)
#include "host/streams.h"
#else
#include "gpu/streams.h"
#endif

#endif
