/* Writes one tree of fields to stdout, as text for people or as JSON. A field has a key for JSON and a label for text;
 * one with no label is left out of the text. Sizes of UINT64_MAX and nullptr texts are null in JSON. */
#ifndef PINMEM_INFO_OUTPUT_H
#define PINMEM_INFO_OUTPUT_H

#include <stdint.h>

void info_begin(bool json);
void info_end(void);

/* An object, or with '[' a list, whose members have nullptr keys. */
void info_open(const char *key, const char *label, char bracket);
void info_close(void);

void info_text(const char *key, const char *label, const char *text, const char *if_null);
void info_bytes(const char *key, const char *label, uint64_t bytes);
void info_flag(const char *key, const char *label, bool flag);
void info_nodes(const char *key, const char *label, uint64_t numa_nodes);
void info_number(const char *key, const char *label, double number, const char *unit);

#endif
