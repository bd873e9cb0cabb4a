/* Telling an attached tool, such as a GPU memory checker, about heaps and regions.
 *
 * The calls follow changes that have succeeded, in their order, under the lock that made them. `domain` and `heap` are
 * what the tool returned for them; NULL is the global domain, and no heap. Any sub-allocator may use it. */
#ifndef PINM_REGISTRY_OBSERVER_H
#define PINM_REGISTRY_OBSERVER_H

#include <stdbool.h>
#include <stddef.h>

struct pinm_observer {
    void *(*domain_create)(const char *name);
    void (*domain_destroy)(void *domain);
    void *(*heap_register)(void *domain, const void *start, size_t size, const char *name);
    void (*heap_reset)(void *domain, void *heap);
    void (*heap_unregister)(void *domain, void *heap);
    void (*region_register)(void *domain, void *heap, const void *start, size_t size);
    void (*region_unregister)(void *domain, const void *start);
    void (*region_resize)(void *domain, const void *start, size_t size);
    void (*region_name)(void *domain, const void *start, const char *name);
    void (*region_access)(void *domain, const void *start, bool read, bool write);
};

/* The backend's observer if a tool is attached, or NULL. Keep the answer.
 *
 * A file that is compiled with no backend may be linked with none, and must then test the function's address. In any
 * other the reference is an ordinary one, which is what brings the definition out of a static archive. */
#if !defined(PINMEM_BACKEND_CUDA) && !defined(PINMEM_BACKEND_HIP) && !defined(PINMEM_BACKEND_HOST)
#define PINM_OBSERVER() (pinm_observer_attached ? pinm_observer_attached() : NULL)
__attribute__((weak))
#else
#define PINM_OBSERVER() pinm_observer_attached()
#endif
const struct pinm_observer *pinm_observer_attached(void);

#endif
