#include "tests/soak/bias.h"

#include "src/pool/pools.h"

void InviteBias(pinmem_pool *pool) {
    struct pinm_arena *arena;
    for (size_t i = 0; (arena = pinm_pool_arena(pool ? pool : &pinm_pools.default_pool, i)); i++) {
        PINM_STORE(arena->lock.patience, 1);
    }
}
