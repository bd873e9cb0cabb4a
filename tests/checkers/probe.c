/* Usage: probe clean, or probe overflow|stale SIZE... It misuses one block of each size. */
#include <pinmem/pinmem.h>
#include <stdlib.h>
#include <string.h>

static void check(int status) {
    if (!status) return;
    fprintf(stderr, "probe: failed: %s\n", pinmem_last_error());
    exit(3);
}

static char *allocate(pinmem_pool *pool, size_t size) {
    void *block;
    check((int)pinmem_pool_malloc(pool, &block, size));
    return memset(block, 1, size);
}

static void misuse(const char *how, size_t size) {
    volatile char *block = allocate(NULL, size);
    int stale = strcmp(how, "stale") == 0;
    if (stale) check((int)pinmem_free_now((char *)block));
    char *neighbour = allocate(NULL, size); /* where a plain pool would put it in the way */
    block[stale ? size - 1 : size] = 2;
    if (!stale) check((int)pinmem_free((char *)block));
    check((int)pinmem_free(neighbour));
}

/* Not static, so that the compiler keeps the store. */
void **probe_holder;

static void use_properly(void) {
    const pinmem_pool_options four = {.limit_bytes = 1 << 20};
    pinmem_pool *pool;
    char *blocks[64] = {0};
    check((int)pinmem_pool_create(&four, &pool));
    for (size_t i = 0; i < 4; i++) blocks[i] = allocate(pool, 1 << 18);
    for (size_t step = 0; step < 3000; step++) {
        char **block = &blocks[step * 7 % 64];
        check((int)pinmem_free_async(*block, NULL));
        *block = allocate(NULL, step * step % (step % 8 ? 5000 : 200000));
        pinmem_block_info info;
        check((int)pinmem_query(*block, &info));
        memset(*block, 3, info.size);
        if (step % 500 == 0) check((int)pinmem_pool_trim(NULL, 0));
    }
    for (size_t i = 0; i < 64; i++) check((int)pinmem_free(blocks[i]));
    pinmem_stats stats;
    check((int)pinmem_pool_stats(NULL, &stats));
    check(stats.live_blocks || stats.live_bytes);
    check((int)pinmem_pool_destroy(pool));
    check((int)pinmem_shutdown());

    /* The addresses that the pool gave back are fit for other use. */
    void *after = malloc(4 << 20);
    check(!after);
    free(memset(after, 4, 4 << 20));

    /* Only a pinned block points to this, which is no leak. */
    probe_holder = (void **)(void *)allocate(NULL, sizeof(void *));
    *probe_holder = malloc(100);
}

int main(int argc, char **argv) {
    if (argc == 2) use_properly();
    for (int i = 2; i < argc; i++) misuse(argv[1], strtoul(argv[i], NULL, 10));
    return 0;
}
