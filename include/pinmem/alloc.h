/* Allocating and freeing pinned blocks. Every call is thread-safe, and none needs an init call before it. */
#ifndef PINMEM_ALLOC_H
#define PINMEM_ALLOC_H

#include <stddef.h>

#include "backend.h"
#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* "cuda", "hip" or "host". */
PINMEM_API const char *pinmem_backend_name(void);

/* Allocates from the default pool. The block is pinned and mapped for every device. It is aligned to 64 bytes, to 256
 * from 1 KiB up, and to a page from 64 KiB up. Size 0 gives a unique block. Fails with LIMIT, NO_MEMORY, NO_DEVICE,
 * BACKEND or FORKED, and with ARGUMENT if PINMEM_LIMIT or PINMEM_RESERVE cannot be read. */
PINMEM_API pinmem_status pinmem_malloc(void **ptr, size_t size);

/* Allocates count * size bytes of zeroes. A product that overflows is ARGUMENT. */
PINMEM_API pinmem_status pinmem_calloc(void **ptr, size_t count, size_t size);

/* The alignment is a power of two, up to 1 GiB; any other is ARGUMENT. */
PINMEM_API pinmem_status pinmem_malloc_aligned(void **ptr, size_t size, size_t alignment);

/* The three frees take NULL, or a live block of any pool from any thread. Any other pointer is INVALID_PTR, and is not
 * read. A block with a pinmem_pin inside it is BUSY. After a failure the block is still the caller's. */

/* Waits for every device that the process uses, as cudaFreeHost does, and then frees. It also unpins chunks that have
 * lain idle for some seconds. Not for use while any stream is capturing. */
PINMEM_API pinmem_status pinmem_free(void *ptr);

/* Returns at once. The block is reused once the stream, which belongs to the current device, has done all that is
 * queued on it now. A capturing stream is CAPTURE. On the host backend any stream but NULL is UNSUPPORTED. */
PINMEM_API pinmem_status pinmem_free_async(void *ptr, pinmem_stream stream);

/* Returns at once. The caller knows that the devices are done with the block, apart from its recorded streams. */
PINMEM_API pinmem_status pinmem_free_now(void *ptr);

/* Makes the later free of the block around this address follow the stream too, which belongs to the current device and
 * must last until that free. An address in a range given to pinmem_pin needs nothing; any other is INVALID_PTR. */
PINMEM_API pinmem_status pinmem_record_stream(const void *address, pinmem_stream stream);

/* Only the library for this file's backend defines the symbol, so the wrong library fails to link. */
PINMEM_API extern const char PINMEM_BACKEND_SYMBOL[];
#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)
#if __has_attribute(retain) && !defined(__NVCC__)
__attribute__((retain))
#endif
__attribute__((used)) static const char *const pinmem_backend_link_check = PINMEM_BACKEND_SYMBOL;
#endif

#ifdef __cplusplus
}

/* Static, so that a plugin with its own copy of the library never runs its host's instance. */
template <class T>
static inline pinmem_status pinmem_malloc(T **ptr, size_t size) {
    void *block = nullptr;
    pinmem_status status = pinmem_malloc(ptr ? &block : nullptr, size);
    if (ptr) *ptr = static_cast<T *>(block);
    return status;
}
#endif

/* In a file built for per-thread default streams, stream 0 is the thread's stream, whose handle is 2 on both vendors.
 */
#if (defined(PINMEM_BACKEND_CUDA) && defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)) || \
    (defined(PINMEM_BACKEND_HIP) &&                                                  \
     (defined(HIP_API_PER_THREAD_DEFAULT_STREAM) || defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)))
static inline pinmem_status pinmem_free_async_per_thread(void *ptr, pinmem_stream stream) {
    return pinmem_free_async(ptr, stream ? stream : (pinmem_stream)2);
}
static inline pinmem_status pinmem_record_stream_per_thread(const void *address, pinmem_stream stream) {
    return pinmem_record_stream(address, stream ? stream : (pinmem_stream)2);
}
#define pinmem_free_async pinmem_free_async_per_thread
#define pinmem_record_stream pinmem_record_stream_per_thread
#endif

#endif
