/* Pinning memory that the caller owns, and what the devices make of pinned memory. */
#ifndef PINMEM_PIN_H
#define PINMEM_PIN_H

#include <stdint.h>

#include "alloc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Pins a range of any alignment, within the process's limit, which counts the pages that it touches. Pins are counted.
 * A range inside a live block or an earlier pin succeeds, and keeps that memory pinned. One that lies partly inside is
 * OVERLAP, because no copy may span two registrations. */
PINMEM_API pinmem_status pinmem_pin(void *ptr, size_t size);

/* Undoes one pinmem_pin of exactly this range, or gives NOT_FOUND. The last one waits for the devices. */
PINMEM_API pinmem_status pinmem_unpin(void *ptr, size_t size);

/* The address that the current device uses for an address in a live block or a pin. Any other is INVALID_PTR. */
PINMEM_API pinmem_status pinmem_device_pointer(void *ptr, void **device_ptr);

/* The NUMA nodes next to a device, in the form that pinmem_pool_options takes. 0 when unknown. */
PINMEM_API pinmem_status pinmem_device_numa_nodes(int device, uint64_t *numa_nodes);

#ifdef __cplusplus
}
#endif
#endif
