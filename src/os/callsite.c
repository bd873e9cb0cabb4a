#include "src/os/callsite.h"

#include <dlfcn.h>
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "src/os/outfile.h"

bool pinm_callsite_wanted(void) {
    return pinm_outfile_name("PINMEM_REPORT") != NULL;
}

struct pinm_callsite_text pinm_callsite_format(const void *return_address) {
    struct pinm_callsite_text site;
    uintptr_t call = (uintptr_t)return_address - 1; /* the next instruction may belong to another line */
    Dl_info info;
    if (!dladdr((const void *)call, &info)) {
        (void)snprintf(site.text, sizeof site.text, "%p", return_address);
        return site;
    }
    const Elf64_Ehdr *module = info.dli_fbase;
    if (module->e_type != ET_EXEC) call -= (uintptr_t)module; /* a fixed-address program's symbols are absolute */
    (void)snprintf(site.text, sizeof site.text, "%s+0x%" PRIxPTR "%s%s%s", info.dli_fname, call,
                   info.dli_sname ? " (" : "", info.dli_sname ? info.dli_sname : "", info.dli_sname ? ")" : "");
    return site;
}
