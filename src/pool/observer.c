/* Joins the registry, which knows no backend, to the backend's tools. */
#include "src/registry/observer.h"

#include <pinmem/backend.h>
#include <pinmem/backends/tool.h>

const struct pinm_observer *pinm_observer_attached(void) {
#ifdef PINMEM_BACKEND_HAS_TOOLS
    static const struct pinm_observer tool = {
        .domain_create = pinmem_tool_domain_create,
        .domain_destroy = pinmem_tool_domain_destroy,
        .heap_register = pinmem_tool_heap_register,
        .heap_reset = pinmem_tool_heap_reset,
        .heap_unregister = pinmem_tool_heap_unregister,
        .region_register = pinmem_tool_region_register,
        .region_unregister = pinmem_tool_region_unregister,
        .region_resize = pinmem_tool_region_resize,
        .region_name = pinmem_tool_region_name,
        .region_access = pinmem_tool_region_access,
    };
    if (pinmem_tool_attached()) return &tool;
#endif
    return NULL;
}
