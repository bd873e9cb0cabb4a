/* The backend's way to tell a tool about heaps and regions. Not a public interface. A backend that has one defines
 * PINMEM_BACKEND_HAS_TOOLS and the pinmem_tool_ functions. */
#ifndef PINMEM_BACKENDS_TOOL_H
#define PINMEM_BACKENDS_TOOL_H

#if defined(PINMEM_BACKEND_CUDA)
#include "cuda/tool.h"
#endif

#endif
