#include "bench/interfaces/loop.h"

int vendored_free_now(const int32_t *counts, int32_t n) {
    return ThroughC<pinmem_free_now>(counts, n);
}
