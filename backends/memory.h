/* Pinning, on the backend that was chosen at compile time. Not a public interface.
 *
 * A call that can fail returns the backend's own code, 0 for success. On a GPU backend every call is safe during any
 * thread's graph capture wherever the runtime allows, creates no context on a device that the process does not use, and
 * leaves the thread's current device, capture mode and last error as they were. */
#ifndef PINMEM_BACKENDS_MEMORY_H
#define PINMEM_BACKENDS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#include <pinmem/backend.h>
#include <pinmem/status.h>

/* What a code means to pinmem's callers, and the backend's words for it. */
static inline pinmem_status pinmem_backend_status(int code);
static inline const char *pinmem_backend_strerror(int code);

/* Allocates size > 0 bytes of the backend's own pinned memory, mapped for every device. The flags are a pool's. */
static inline int pinmem_backend_alloc(void **ptr, size_t size, unsigned flags);

/* Undoes pinmem_backend_alloc. It may wait for the devices. It succeeds when the runtime is being unloaded. */
static inline int pinmem_backend_free(void *ptr);

/* Pins memory that is mapped already, for every device. The flags are a pool's. */
static inline int pinmem_backend_register(void *ptr, size_t size, unsigned flags);

/* Undoes pinmem_backend_register. It may wait for the devices. It succeeds when the runtime is being unloaded. */
static inline int pinmem_backend_unregister(void *ptr, size_t size);

/* Whether huge pages that the caller maps and registers are known to pin sooner than pinmem_backend_alloc's memory, and
 * to serve every device as well, at the same address. False if the backend cannot tell. */
static inline bool pinmem_backend_prefers_registering(void);

/* The current device's address for a pinned address. */
static inline int pinmem_backend_device_pointer(void *ptr, void **device_ptr);

/* Each of these also defines PINMEM_BACKEND_IS_GPU as 0 or 1. */
#if defined(PINMEM_BACKEND_HOST)
#include "host/memory.h"
#else
#include "gpu/memory.h"
#endif

#endif
