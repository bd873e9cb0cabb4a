/* A shared library with its own copy of the registry, which it first uses before main. */
#include <pinmem/registry.h>
#include <unistd.h>

#include "src/os/unload.h"

__attribute__((constructor)) static void early_start(void) {
    (void)pinmem_domain_visit(NULL, NULL, NULL, NULL);
}

__attribute__((destructor(101))) static void early_finish(void) {
    if (pinm_unloading()) _exit(1);
}
