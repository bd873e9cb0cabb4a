/* Reading a size as people type it: 512M, 1.5 GiB, 2g, 4096, 25%. Units are binary however they are spelled. */
#ifndef PINM_OS_SIZE_PARSE_H
#define PINM_OS_SIZE_PARSE_H

#include <stdint.h>

/* Returns NULL and sets *bytes, or says what is wrong with the text. A percentage is of `whole`. Ignores the locale. */
const char *pinm_size_parse(const char *text, uint64_t whole, uint64_t *bytes);

#endif
