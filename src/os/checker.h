/* Telling AddressSanitizer and Valgrind which pinned bytes are the user's, and ThreadSanitizer what it misses. Each is
 * found at run time, so the library needs no rebuild and none of their headers. The calls do nothing for a checker that
 * is absent. */
#ifndef PINM_OS_CHECKER_H
#define PINM_OS_CHECKER_H

#include <stdbool.h>
#include <stddef.h>

/* Whether a checker is present. Call it before the others. */
bool pinm_checker_start(void);

/* Memory that blocks are cut from. No byte of it may be touched until it is in a block. */
void pinm_checker_add_chunk(void *start, size_t size);
void pinm_checker_remove_chunk(void *start, size_t size);

void pinm_checker_add_block(void *start, size_t size);
void pinm_checker_remove_block(void *start, size_t size);

/* Call it when pthread_mutex_timedlock gives EOWNERDEAD, which ThreadSanitizer takes for a failure to lock. It needs no
 * pinm_checker_start. */
void pinm_checker_inherit_mutex(void *mutex);

#endif
