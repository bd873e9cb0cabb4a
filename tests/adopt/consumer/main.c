/* A user's program. It prints its backend, and either its answer or why there is none. */
#include <pinmem/direct.h>
#include <pinmem/pinmem.h>

int main(void) {
    double *pooled, *direct;
    pinmem_status status = pinmem_dmalloc(&pooled, 100);
    if (!status) status = pinmem_direct_dmalloc(&direct, 1);
    if (status) return printf("%s: %s\n", pinmem_backend_name(), pinmem_strerror(status)) < 0;

    *direct = 0;
    for (int i = 0; i < 100; i++) *direct += pooled[i] = i;
    printf("%s: %g\n", pinmem_backend_name(), *direct);
    return pinmem_free(pooled) || pinmem_direct_free(direct);
}
