#include "src/pool/pending.h"

#include <stdlib.h>
#include <string.h>

#include "src/os/thread_exit.h"
#include "src/os/trace.h"
#include "src/pool/watch.h"

enum {
    PENDING_BUCKET_BITS = 10,
    PENDING_POLL_EVERY = 16, /* frees on one stream; polling them together shares the cost of a backend scope */
};

struct pinm_waiter {
    struct pinm_waiter *next; /* in its queue, among the spares, or in a struct pinm_waiters */
    struct pending_queue *queue;
    pinmem_backend_event event;
    struct pinm_link siblings; /* the block's other waiters */
    struct pinm_freeing claim;
    void *base; /* so that a leak checker finds a pointer to the block */
};

struct pending_device {
    struct pending_device *next;
    int number;
    struct pinm_waiter *spares;
};

struct pending_queue {
    struct pinm_stream_id stream;
    struct pending_queue *next_in_bucket;
    struct pinm_link link;
    struct pending_device *device;
    struct pinm_waiter *oldest, *newest;
    size_t count;
    size_t users; /* waiters on their way in, and threads on their way to poll it */
    unsigned since_poll;
    bool polling; /* one thread reads the waiters that were there when it began, with no lock */
};

struct pinm_spin pinm_pending_lock;
static struct {
    struct pinm_link queues;
    struct pending_device *devices;
    struct pending_queue *buckets[1 << PENDING_BUCKET_BITS];
    _Atomic size_t blocks;
} pending = {.queues = PINM_LIST_INIT(pending.queues)};

static void pending_add(_Atomic size_t *counter, size_t amount) {
    PINM_STORE(*counter, PINM_LOAD(*counter) + amount);
}

/* `sign` is 1, or SIZE_MAX for -1. */
static void pending_count(const struct pinm_waiter *waiter, size_t sign) {
    struct pinmem_pool *pool = waiter->claim.block.extent->arena->pool;
    pending_add(&pending.blocks, sign);
    pending_add(&pool->pending_blocks, sign);
    pending_add(&pool->pending_bytes, sign * pinm_claim_size(waiter->claim));
}

/* Unlike pthread_self, never the same as that of a thread that has ended. */
static uint64_t pending_thread_number(void) {
    static _Atomic uint64_t last;
    static PINM_THREAD_LOCAL uint64_t number;
    if (!number) number = atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
    return number;
}

struct pinm_stream_id pinm_stream_identify(pinmem_stream stream, int device) {
    return (struct pinm_stream_id){stream, device,
                                   pinmem_backend_stream_is_per_thread(stream) ? pending_thread_number() : 0};
}

static struct pending_queue **pending_place(struct pinm_stream_id stream) {
    uint64_t hash = ((uintptr_t)stream.stream + (unsigned)stream.device + stream.thread) * UINT64_C(0x9e3779b97f4a7c15);
    struct pending_queue **place = &pending.buckets[hash >> (64 - PENDING_BUCKET_BITS)];
    while (*place && !pinm_stream_same((*place)->stream, stream)) place = &(*place)->next_in_bucket;
    return place;
}

static struct pending_queue *pending_queue_create(struct pinm_stream_id stream) {
    struct pending_device **device = &pending.devices;
    while (*device && (*device)->number != stream.device) device = &(*device)->next;
    if (!*device && (*device = calloc(1, sizeof **device))) (*device)->number = stream.device;
    struct pending_queue *queue = *device ? malloc(sizeof *queue) : NULL;
    if (!queue) return NULL;
    *queue = (struct pending_queue){.stream = stream, .device = *device};
    pinm_list_append(&pending.queues, &queue->link);
    return queue;
}

static void pending_queue_free_if_unused(struct pending_queue *queue) {
    if (queue->count || queue->users) return;
    *pending_place(queue->stream) = queue->next_in_bucket;
    pinm_list_remove(&queue->link);
    free(queue);
}

static void pending_spare(struct pinm_waiter *waiter) {
    waiter->base = NULL;
    waiter->next = waiter->queue->device->spares;
    waiter->queue->device->spares = waiter;
}

struct pinm_obstacle pinm_pending_record(pinmem_backend_scope *scope, struct pinm_stream_id stream, int current,
                                         struct pinm_waiters *waiters) {
    /* Another thread's own stream cannot be named here, but the legacy stream waits for it. */
    if (stream.thread && stream.thread != pending_thread_number()) stream = pinm_stream_identify(NULL, stream.device);

    pinm_spin_lock(&pinm_pending_lock);
    struct pending_queue **place = pending_place(stream);
    if (!*place) *place = pending_queue_create(stream);
    struct pending_queue *queue = *place;
    struct pinm_waiter *waiter = NULL;
    if (queue) {
        waiter = queue->device->spares;
        if (waiter) queue->device->spares = waiter->next;
        if (waiter || (waiter = calloc(1, sizeof *waiter))) queue->users++;
    }
    pinm_spin_unlock(&pinm_pending_lock);
    if (!waiter) return PINM_OBSTACLE(PINM_NO_BOOKKEEPING);

    waiter->queue = queue;
    waiter->next = waiters->first;
    waiters->first = waiter;
    int code = waiter->event ? 0 : pinmem_backend_event_create(scope, stream.device, &waiter->event);
    if (!code) code = pinmem_backend_event_record(scope, waiter->event, stream.stream, stream.device, current);
    return pinm_obstacle_of_code(code);
}

void pinm_pending_cancel(struct pinm_waiters waiters) {
    if (!waiters.first) return;
    pinm_spin_lock(&pinm_pending_lock);
    for (struct pinm_waiter *waiter = waiters.first, *next; waiter; waiter = next) {
        next = waiter->next;
        waiter->queue->users--;
        pending_spare(waiter);
    }
    pinm_spin_unlock(&pinm_pending_lock);
}

/* Needs the lock, and lets go of it during the queries. */
static int pending_poll_queue(pinmem_backend_scope *scope, struct pending_queue *queue) {
    size_t count = queue->count, finished = 0;
    int code = 0;
    queue->polling = true;
    queue->since_poll = 0;
    struct pinm_waiter *waiter = queue->oldest;
    pinm_spin_unlock(&pinm_pending_lock);
    for (bool done = true; done && finished < count; finished += done) {
        if (finished) waiter = waiter->next;
        code = pinmem_backend_event_query(scope, waiter->event, &done);
    }
    pinm_spin_lock(&pinm_pending_lock);

    for (; finished; finished--) {
        waiter = queue->oldest;
        queue->oldest = waiter->next;
        queue->count--;
        if (pinm_list_empty(&waiter->siblings)) {
            pending_count(waiter, SIZE_MAX);
            pinm_watch_release(waiter->claim, 0);
        }
        pinm_list_remove(&waiter->siblings);
        pending_spare(waiter);
    }
    queue->polling = false;
    return code;
}

void pinm_pending_commit(pinmem_backend_scope *scope, struct pinm_waiters waiters, struct pinm_freeing claim) {
    struct pinm_waiter *first = waiters.first;
    struct pending_queue *polled = first->queue;
    pinm_list_init(&first->siblings);
    pinm_spin_lock(&pinm_pending_lock);
    for (struct pinm_waiter *waiter = first, *next; waiter; waiter = next) {
        struct pending_queue *queue = waiter->queue;
        next = waiter->next;
        waiter->next = NULL;
        waiter->claim = claim;
        waiter->base = pinm_block_base(claim.block);
        if (waiter != first) pinm_list_append(&first->siblings, &waiter->siblings);
        *(queue->count++ ? &queue->newest->next : &queue->oldest) = waiter;
        queue->newest = waiter;
        queue->users--;
        if (++queue->since_poll > polled->since_poll) polled = queue;
    }
    pending_count(first, 1);
    if (polled->since_poll >= PENDING_POLL_EVERY && !polled->polling) (void)pending_poll_queue(scope, polled);
    pinm_spin_unlock(&pinm_pending_lock);
}

bool pinm_pending_any(void) {
    return PINM_LOAD(pending.blocks);
}

static void pending_trace(void) {
    if (!pinm_trace_on()) return;
    pinm_pools_lock();
    PINM_LIST_EACH(link, &pinm_pools.open) pinm_watch_trace(PINM_POOL_OF(link));
    pinm_pools_unlock();
}

/* A block leaves the counts before the thread that polled it has released it. */
static void pending_await_releases(void) {
    pinm_spin_lock(&pinm_pending_lock);
    pinm_spin_unlock(&pinm_pending_lock);
}

int pinm_pending_poll(bool thorough) {
    size_t before = PINM_LOAD(pending.blocks);
    if (!before) {
        if (thorough) pending_await_releases();
        return 0;
    }
    int failure = 0;
    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    pinm_spin_lock(&pinm_pending_lock);
    for (struct pinm_link *link = pending.queues.next; link != &pending.queues;) {
        struct pending_queue *queue = PINM_ITEM_OF(link, struct pending_queue, link);
        bool was_empty = !queue->count;
        queue->users++;
        for (unsigned round = 0; thorough && queue->polling;) {
            pinm_spin_unlock(&pinm_pending_lock);
            pinm_spin_wait(&round);
            pinm_spin_lock(&pinm_pending_lock);
        }
        int code = queue->count && !queue->polling ? pending_poll_queue(&scope, queue) : 0;
        if (code) failure = code;
        queue->users--;
        link = link->next;
        if (was_empty) pending_queue_free_if_unused(queue); /* a stream that is in use keeps its queue */
    }
    pinm_spin_unlock(&pinm_pending_lock);
    pinmem_backend_leave(&scope);
    if (PINM_LOAD(pending.blocks) != before) pending_trace();
    return failure;
}

int pinm_pending_wait(struct pinmem_pool *pool) {
    _Atomic size_t *blocks = pool ? &pool->pending_blocks : &pending.blocks;
    uint64_t start_ns = pinm_clock_ns();
    int code = 0;
    unsigned round = 0;
    while (PINM_LOAD(*blocks) && !code) {
        code = pinm_pending_poll(true);
        if (PINM_LOAD(*blocks) && !code) pinm_spin_sleep(&round);
    }
    if (round) pinm_trace_slice("pinmem", "wait for streams", start_ns, NULL, 0);
    pending_await_releases();
    return PINM_LOAD(*blocks) ? code : 0;
}

void pinm_pending_trim(void) {
    struct pinm_waiter *doomed = NULL;
    pinm_spin_lock(&pinm_pending_lock);
    PINM_LIST_EACH(link, &pending.queues) pending_queue_free_if_unused(PINM_ITEM_OF(link, struct pending_queue, link));
    for (struct pending_device *device = pending.devices, *next; device; device = next) {
        next = device->next;
        for (struct pinm_waiter *waiter; (waiter = device->spares); doomed = waiter) {
            device->spares = waiter->next;
            waiter->next = doomed;
        }
        if (!pinm_list_empty(&pending.queues)) continue;
        pending.devices = next;
        free(device);
    }
    pinm_spin_unlock(&pinm_pending_lock);

    pinmem_backend_scope scope;
    pinmem_backend_enter(&scope);
    for (struct pinm_waiter *next; doomed; doomed = next) {
        next = doomed->next;
        if (doomed->event) pinmem_backend_event_destroy(&scope, doomed->event);
        free(doomed);
    }
    pinmem_backend_leave(&scope);
}

void pinm_pending_abandon(void) {
    /* Kept where a leak checker finds them. A child that has any makes no more, so nothing is overwritten. */
    static void *volatile abandoned[2];
    if (!pending.devices) return;
    abandoned[0] = pending.devices;
    abandoned[1] = pending.queues.next;
    (void)abandoned;
    memset(&pending, 0, sizeof pending);
    pinm_list_init(&pending.queues);
}
