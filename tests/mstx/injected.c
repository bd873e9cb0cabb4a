/* A program that does not link pinmem, and loads a tool as mstx's own header does. Its argument is the number of
 * modules that it knows. It makes each call that the tool has filled in, and leaks one region. */
#include <dlfcn.h>
#include <pinmem/compat/mstx.h> /* for the types alone */
#include <stdlib.h>

typedef void (*function)(void);

static function slots[4][6];
static const unsigned sizes[4] = {0, 5, 6, 6};
static long modules;

static int get_table(int module, function ***table, unsigned *size) {
    static function *tables[4][6];
    if (module < 1 || module > modules) return MSTX_FAIL;
    for (unsigned slot = 1; slot < 6; slot++) tables[module][slot] = &slots[module][slot];
    *table = tables[module];
    *size = sizes[module] - (modules == 1); /* the oldest header has no tool id */
    return MSTX_SUCCESS;
}

#define CALL(module, slot, name) ((__typeof__(&(name)))slots[module][slot])

static void use_memory(mstxDomainHandle_t domain) {
    mstxMemVirtualRangeDesc_t whole = {0, (void *)0x1000, 4096},
                              parts[] = {{0, (void *)0x1000, 10}, {0, (void *)0x1100, 20}};
    mstxMemHeapDesc_t heap = {.typeSpecificDesc = &whole};
    CALL(3, 2, mstxMemHeapUnregister)(domain, CALL(3, 1, mstxMemHeapRegister)(domain, &heap));
    mstxMemRegionsRegisterBatch_t batch = {
        .heap = CALL(3, 1, mstxMemHeapRegister)(domain, &heap), .regionCount = 2, .regionDescArray = parts};
    CALL(3, 3, mstxMemRegionsRegister)(domain, &batch);
    mstxMemPermissionsAssignRegionsDesc_t first = {.region.pointer = parts[0].ptr};
    CALL(3, 4, mstxMemRegionsUnregister)(domain, &(mstxMemRegionsUnregisterBatch_t){1, &first.region});
    CALL(3, 5, mstxMemPermissionsAssign)(domain, &(mstxMemPermissionsAssignBatch_t){1, &first}); /* too late */
}

int main(int argc, char **argv) {
    modules = argc > 1 ? strtol(argv[1], NULL, 10) : 3;
    void *tool = dlopen(getenv("MSTX_INJECTION_PATH"), RTLD_LAZY);
    int (*init)(int (*)(int, function ***, unsigned *)) = NULL;
    if (tool) *(void **)&init = dlsym(tool, "InitInjectionMstx");
    if (!init || init(NULL) != MSTX_FAIL || init(get_table) != MSTX_SUCCESS) return 1;
    if (dlsym(tool, "pinmem_malloc") || dlsym(tool, "pinmem_mstx_mark")) return 2;
    dlclose(tool);

    CALL(1, 1, mstxMarkA)("mark", NULL);
    CALL(1, 3, mstxRangeEnd)(CALL(1, 2, mstxRangeStartA)("range", NULL));
    if (modules == 1) return slots[1][4] ? 3 : 0;

    uint64_t id = 0;
    CALL(1, 4, mstxGetToolId)(&id);
    CALL(2, 2, mstxDomainDestroy)(CALL(2, 1, mstxDomainCreateA)("gone"));
    mstxDomainHandle_t domain = CALL(2, 1, mstxDomainCreateA)("kept");
    CALL(2, 3, mstxDomainMarkA)(domain, "domain mark", NULL);
    CALL(2, 5, mstxDomainRangeEnd)(domain, CALL(2, 4, mstxDomainRangeStartA)(domain, "domain range", NULL));
    use_memory(domain);
    return id == PINMEM_MSTX_TOOL_ID ? 0 : 4;
}
