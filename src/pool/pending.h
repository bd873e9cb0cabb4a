/* Frees that wait for a stream.
 *
 * Each stream of each device has a queue of waiters, so a slow stream holds up only its own blocks. A waiter owns an
 * event, and both are reused. Every event is queried: a later one that is done proves nothing about an earlier one,
 * because the handle of a destroyed stream may name a new stream while the old one still has work. */
#ifndef PINM_POOL_PENDING_H
#define PINM_POOL_PENDING_H

#include <pinmem/backends/streams.h>

#include "src/pool/note.h"
#include "src/pool/obstacle.h"

/* One free's waiters, from recording them until a commit or a cancel. Zero it first. */
struct pinm_waiters {
    struct pinm_waiter *first;
};

extern __attribute__((visibility("hidden"))) struct pinm_spin pinm_pending_lock;

/* What a handle means on this thread. */
struct pinm_stream_id pinm_stream_identify(pinmem_stream stream, int device);

/* Adds a waiter for all that is now queued on the stream. `current` is the thread's device. */
struct pinm_obstacle pinm_pending_record(pinmem_backend_scope *scope, struct pinm_stream_id stream, int current,
                                         struct pinm_waiters *waiters);

void pinm_pending_cancel(struct pinm_waiters waiters);

/* Has the block released once all its waiters, of which there is at least one, are done. */
void pinm_pending_commit(pinmem_backend_scope *scope, struct pinm_waiters waiters, struct pinm_freeing claim);

bool pinm_pending_any(void);

/* Releases the blocks whose streams have got far enough. Unless `thorough` it skips a queue that another thread is
 * polling. Returns the code of a query that failed, whose block stays pending. */
int pinm_pending_poll(bool thorough);

/* Waits until the pool, or every pool for NULL, has no pending free. Fails as a poll does. */
int pinm_pending_wait(struct pinmem_pool *pool);

/* Destroys the events that are not in use, and frees the empty queues. */
void pinm_pending_trim(void);

/* In a forked child, which must not touch the events. */
void pinm_pending_abandon(void);

#endif
