/* The order tells which it is: exit runs the atexit handlers before the destructors, and dlclose runs them after. */
#include "src/os/unload.h"

#include <link.h>
#include <stdatomic.h>
#include <stddef.h>

#include "src/os/thread_exit.h"

static atomic_uint unload_watchers;
static atomic_bool unload_exiting, unload_destructing, unload_begun;

/* What atexit calls. ThreadSanitizer's atexit forgets the module, and so would call into a plugin that is gone. */
/* NOLINTBEGIN(bugprone-reserved-identifier): the C++ ABI chooses these names */
__attribute__((visibility("default"))) int __cxa_atexit(void (*handler)(void *), void *argument, void *module);
extern __attribute__((visibility("hidden"))) void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier) */

static void unload_at_exit(void *unused) {
    (void)unused;
    atomic_store_explicit(&unload_exiting, true, memory_order_relaxed);
}

/* Handlers from before main run after the destructors at exit too. A second thread has almost surely come later. */
bool pinm_unload_watch(void) {
    static PINM_THREAD_LOCAL bool watching;
    if (watching || atomic_load_explicit(&unload_destructing, memory_order_relaxed)) return true;
    if (atomic_load_explicit(&unload_watchers, memory_order_relaxed) >= 2) return true;
    if (__cxa_atexit(unload_at_exit, NULL, &__dso_handle) != 0) return false;
    atomic_fetch_add_explicit(&unload_watchers, 1, memory_order_relaxed);
    return watching = true;
}

#pragma weak _DYNAMIC

__attribute__((destructor)) static void unload_first_destructor(void) {
    bool begun = atomic_load_explicit(&unload_watchers, memory_order_relaxed) &&
                 !atomic_load_explicit(&unload_exiting, memory_order_relaxed);
    for (const ElfW(Dyn) *entry = _DYNAMIC; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE) begun = false;
    }
    atomic_store_explicit(&unload_begun, begun, memory_order_relaxed);
    atomic_store_explicit(&unload_destructing, true, memory_order_relaxed);
}

bool pinm_unloading(void) {
    return atomic_load_explicit(&unload_begun, memory_order_relaxed);
}
