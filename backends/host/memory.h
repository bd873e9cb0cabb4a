/* The host backend: mmap and mlock. Its codes are errno values, with EPERM for every refusal by RLIMIT_MEMLOCK. */
#ifndef PINMEM_BACKENDS_HOST_MEMORY_H
#define PINMEM_BACKENDS_HOST_MEMORY_H

#include <errno.h>
#include <string.h>

#include "../memory.h"
#include "map.h"

#define PINMEM_BACKEND_IS_GPU 0

/* munmap needs the size, so pinmem_backend_alloc keeps it at the start of an unlocked page before the block. */
typedef struct {
    uintptr_t complement; /* of the block's address, which tells a header from other memory */
    size_t size;
} pinmem_host_header;

static inline pinmem_status pinmem_backend_status(int code) {
    switch (code) {
    case 0:
        return PINMEM_OK;
    case EPERM:
        return PINMEM_ERR_LIMIT;
    case ENOMEM:
    case EAGAIN:
        return PINMEM_ERR_NO_MEMORY;
    case EFAULT:
        return PINMEM_ERR_INVALID_PTR;
    case ENODEV:
        return PINMEM_ERR_ARGUMENT;
    case ENOTSUP:
        return PINMEM_ERR_UNSUPPORTED;
    default:
        return PINMEM_ERR_BACKEND;
    }
}

static inline const char *pinmem_backend_strerror(int code) {
    return code == ENOTSUP ? "the host backend has no stream but NULL" : strerror(code);
}

static inline bool pinmem_host_is_mapped(void *ptr, size_t size) {
    size_t offset = (uintptr_t)ptr % pinmem_host_page_size();
    return msync((char *)ptr - offset, offset + size, MS_ASYNC) == 0;
}

static inline int pinmem_backend_register(void *ptr, size_t size, unsigned flags) {
    (void)flags;
    if (mlock(ptr, size) == 0) return 0;
    if (errno != ENOMEM) return errno;
    return pinmem_host_is_mapped(ptr, size) ? EPERM : EFAULT; /* ENOMEM means either */
}

static inline int pinmem_backend_unregister(void *ptr, size_t size) {
    (void)munlock(ptr, size); /* it fails only on pages that are unmapped, and so unlocked */
    return 0;
}

static inline int pinmem_backend_alloc(void **ptr, size_t size, unsigned flags) {
    size_t page = pinmem_host_page_size();
    if (size > SIZE_MAX / 2) return ENOMEM;
    size = (size + page - 1) & ~(page - 1);
    char *block = pinmem_host_map(page, size, flags);
    if (!block) return ENOMEM;
    int code = pinmem_backend_register(block, size, flags);
    if (code) {
        munmap(block - page, page + size);
        return code;
    }
    pinmem_host_header header = {~(uintptr_t)block, size};
    memcpy(block - page, &header, sizeof header);
    *ptr = block;
    return 0;
}

static inline int pinmem_backend_free(void *ptr) {
    size_t page = pinmem_host_page_size();
    char *base = (char *)((uintptr_t)ptr - page);
    if ((uintptr_t)ptr % page || !pinmem_host_is_mapped(base, page)) return EFAULT;
    pinmem_host_header header;
    memcpy(&header, base, sizeof header);
    if (header.complement != ~(uintptr_t)ptr) return EFAULT;
    return munmap(base, page + header.size) ? errno : 0;
}

static inline bool pinmem_backend_prefers_registering(void) {
    return true;
}

static inline int pinmem_backend_device_pointer(void *ptr, void **device_ptr) {
    *device_ptr = ptr;
    return 0;
}

#endif
