/* Leaks a region, and names nothing of the pool's, which writes the report. */
#include <pinmem/registry.h>

int main(void) {
    static const char bytes[123];
    return pinmem_regions_register(NULL, 0, &(pinmem_range){bytes, sizeof bytes}, 1, NULL) != PINMEM_OK;
}
