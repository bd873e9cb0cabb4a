#include "src/os/thread_exit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool exit_key_made;
static atomic_bool exit_key_retired;

static void exit_hooks_run(void *first) {
    for (struct pinm_thread_exit *hook = first, *next; hook; hook = next) {
        next = hook->next;
        hook->run(hook);
    }
}

static void exit_key_make(void) {
    exit_key_made = pthread_key_create(&exit_key, exit_hooks_run) == 0;
}

/* After dlclose the key would send an ending thread into unmapped code. */
__attribute__((destructor(101))) static void exit_key_retire(void) {
    pthread_once(&exit_key_once, exit_key_make);
    atomic_store_explicit(&exit_key_retired, true, memory_order_relaxed);
    if (!exit_key_made) return;
    exit_hooks_run(pthread_getspecific(exit_key));
    pthread_key_delete(exit_key);
}

bool pinm_thread_exit_add(struct pinm_thread_exit *hook) {
    if (atomic_load_explicit(&exit_key_retired, memory_order_relaxed)) return true;
    pthread_once(&exit_key_once, exit_key_make);
    if (!exit_key_made) return false;
    hook->next = pthread_getspecific(exit_key);
    return pthread_setspecific(exit_key, hook) == 0;
}
