/* Call sites, for the leaks in a report. */
#ifndef PINM_OS_CALLSITE_H
#define PINM_OS_CALLSITE_H

#include <stdbool.h>

/* Whether PINMEM_REPORT names a file. It reads the environment, so keep the answer. */
bool pinm_callsite_wanted(void);

/* The caller of the function that this stands in, which must be the public one. */
#define PINM_CALLSITE_HERE() ((const void *)__builtin_return_address(0))

/* "module+0xoffset", which `addr2line -e module offset` turns into the call's line, then " (symbol)" if the function is
 * exported. The bare address if its module has been unloaded. Takes the loader's lock, so hold no other. */
struct pinm_callsite_text {
    char text[512];
};
struct pinm_callsite_text pinm_callsite_format(const void *return_address);

/* For a %s argument. The text lasts to the end of the full expression. */
#define PINM_CALLSITE(return_address) (pinm_callsite_format(return_address).text)

#endif
