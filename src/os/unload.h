/* Telling dlclose from exit, for a copy of the library inside a plugin. libpinmem.so is never unloaded.
 *
 * Destructors run both at exit, when other threads may be running and the runtime may be gone, and at dlclose, when
 * what is not returned is lost. An exit looks like a dlclose if a shared library's only use of pinmem began before
 * main, so what runs at unloading must leave the library usable. */
#ifndef PINM_OS_UNLOAD_H
#define PINM_OS_UNLOAD_H

#include <stdbool.h>

/* Call it before a thread first takes something that unloading must return. False when out of memory. */
bool pinm_unload_watch(void);

/* For destructors that have a priority, which run after the module's static destructors. No handler may be installed
 * once this is true, since nothing would remove it. */
bool pinm_unloading(void);

#endif
