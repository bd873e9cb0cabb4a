/* Cleaning up a thread's state when it ends. */
#ifndef PINM_OS_THREAD_EXIT_H
#define PINM_OS_THREAD_EXIT_H

#include <stdbool.h>

/* The library's thread-local variables are reached with one load, in a shared library too. That puts them all in the
 * loader's small static TLS area, so keep each to a few words, and the rest on the heap. A vendored copy
 * defines this otherwise. */
#ifndef PINM_THREAD_LOCAL
#define PINM_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#endif

/* Part of the state that it cleans up. */
struct pinm_thread_exit {
    void (*run)(struct pinm_thread_exit *hook);
    struct pinm_thread_exit *next;
};

/* Has hook->run called when this thread ends, latest hook first. When the process exits or the library is unloaded,
 * only the thread that does so runs its hooks. False when the system is out of memory or of thread keys. */
bool pinm_thread_exit_add(struct pinm_thread_exit *hook);

#endif
