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

/* The backend's observer if a tool is attached, or NULL. Keep the answer. The registry may be linked with no backend,
 * and every build that has one links all of it, so a weak reference is enough. */
#define PINM_OBSERVER() (pinm_observer_attached ? pinm_observer_attached() : NULL)
__attribute__((weak)) const struct pinm_observer *pinm_observer_attached(void);

#endif
