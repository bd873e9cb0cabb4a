/* The entry point of libpinmem_mstx.so, which a program built on the real mstx header loads from MSTX_INJECTION_PATH.
 */
#include <pinmem/compat/mstx.h>

#define INJECT_MODULES 3
#define INJECT_SLOTS 5

typedef void (*inject_function)(void);
typedef int (*inject_get_table)(int module, inject_function ***table, unsigned *size);

PINMEM_API int InitInjectionMstx(inject_get_table get_table);

/* A program built on an older header has fewer modules, or shorter tables. */
int InitInjectionMstx(inject_get_table get_table) {
    /* Modules and slots both count from 1. */
    static const inject_function functions[INJECT_MODULES][INJECT_SLOTS] = {
        {(inject_function)mstxMarkA, (inject_function)mstxRangeStartA, (inject_function)mstxRangeEnd,
         (inject_function)mstxGetToolId},
        {(inject_function)mstxDomainCreateA, (inject_function)mstxDomainDestroy, (inject_function)mstxDomainMarkA,
         (inject_function)mstxDomainRangeStartA, (inject_function)mstxDomainRangeEnd},
        {(inject_function)mstxMemHeapRegister, (inject_function)mstxMemHeapUnregister,
         (inject_function)mstxMemRegionsRegister, (inject_function)mstxMemRegionsUnregister,
         (inject_function)mstxMemPermissionsAssign}};
    int result = MSTX_FAIL;
    for (int module = 1; get_table && module <= INJECT_MODULES; module++) {
        inject_function **table = NULL;
        unsigned size = 0;
        if (get_table(module, &table, &size) != MSTX_SUCCESS || !table) continue;
        for (unsigned slot = 1; slot < size && slot <= INJECT_SLOTS; slot++) {
            inject_function function = functions[module - 1][slot - 1];
            if (function && table[slot]) *table[slot] = function;
        }
        result = MSTX_SUCCESS;
    }
    return result;
}
