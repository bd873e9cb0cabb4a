/* A pin is a range exactly as the caller gave it, with a count. It rests on a block, or on a registration: a range that
 * the backend has pinned. Registrations are disjoint, but two may share a page. */
#include "src/pool/pins.h"

#include <search.h>
#include <stdlib.h>

#include <pinmem/backends/streams.h>
#include <pinmem/pin.h>

#include "src/os/cancel.h"
#include "src/os/error.h"
#include "src/os/trace.h"
#include "src/pool/budget.h"
#include "src/pool/chunk.h"
#include "src/pool/note.h"
#include "src/pool/reclaim.h"
#include "src/pool/start.h"

struct pins_range {
    uintptr_t start, end;
};

struct pins_registration {
    struct pins_range range;
    size_t pins;
    struct pinm_link busy; /* while the backend works on it, with the lock let go */
};

struct pins_pin {
    struct pins_range range;
    struct pinm_link link;
    size_t count;
    size_t inherited;                       /* counts from before a fork */
    struct pins_registration *registration; /* NULL for a pin in a block */
};

pthread_mutex_t pinm_pins_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    pthread_cond_t less_busy;
    void *registrations, *by_range; /* trees */
    struct pinm_link all, busy;
    size_t count;
} pins = {.less_busy = PTHREAD_COND_INITIALIZER, .all = PINM_LIST_INIT(pins.all), .busy = PINM_LIST_INIT(pins.busy)};

static int pins_compare_overlap(const void *left, const void *right) {
    const struct pins_range *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static int pins_compare_exact(const void *left, const void *right) {
    const struct pins_range *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start) : (a->end > b->end) - (a->end < b->end);
}

static struct pins_registration *pins_overlapping(uintptr_t start, uintptr_t end) {
    void *node =
        start < end ? tfind(&(struct pins_range){start, end}, &pins.registrations, pins_compare_overlap) : NULL;
    return node ? *(struct pins_registration **)node : NULL;
}

static struct pins_pin *pins_find(struct pins_range range) {
    void *node = tfind(&range, &pins.by_range, pins_compare_exact);
    return node ? *(struct pins_pin **)node : NULL;
}

static struct pins_range pins_pages(struct pins_range range) {
    size_t page = pinm_classes.page_size;
    return (struct pins_range){range.start & ~(page - 1), PINM_ROUND_UP(range.end, page)};
}

/* The pages of a registration that no other touches. Only these are charged, and unlocked. */
static struct pins_range pins_own_pages(struct pins_range range) {
    struct pins_range all = pins_pages(range), own = all;
    if (pins_overlapping(all.start, range.start)) own.start += pinm_classes.page_size;
    if (pins_overlapping(range.end, all.end) && own.start < own.end) own.end -= pinm_classes.page_size;
    return own;
}

/* Waits, if the backend is working on any of the range's pages. */
static bool pins_waited(struct pins_range range) {
    range = pins_pages(range);
    PINM_LIST_EACH(link, &pins.busy) {
        if (pins_compare_overlap(&range, &PINM_ITEM_OF(link, struct pins_registration, busy)->range) != 0) continue;
        pinm_cancel_proof_wait(&pins.less_busy, &pinm_pins_lock);
        return true;
    }
    return false;
}

static void pins_work_begin(struct pins_registration *registration) {
    pinm_list_append(&pins.busy, &registration->busy);
    pthread_mutex_unlock(&pinm_pins_lock);
}

static void pins_work_end(struct pins_registration *registration, bool keep) {
    pthread_mutex_lock(&pinm_pins_lock);
    pinm_list_remove(&registration->busy);
    pthread_cond_broadcast(&pins.less_busy);
    if (keep) return;
    tdelete(registration, &pins.registrations, pins_compare_overlap);
    free(registration);
}

/* A runtime counts the registrations of a page, but mlock does not. */
static int pins_backend_unregister(struct pins_range range, struct pins_range own) {
    if (!PINMEM_BACKEND_IS_GPU) range = own;
    return range.start < range.end ? pinmem_backend_unregister((void *)range.start, range.end - range.start) : 0;
}

static struct pinm_obstacle pins_backend_register(struct pins_range range, struct pins_range own) {
    size_t charge = own.end - own.start;
    pinm_pools_lock();
    struct pinm_obstacle obstacle = pinm_budget_check(NULL, charge);
    if (!obstacle.kind) pinm_budget_begin(NULL, charge);
    pinm_pools_unlock();
    if (obstacle.kind) return obstacle;

    uint64_t start_ns = pinm_clock_ns();
    int code = pinmem_backend_register((void *)range.start, range.end - range.start, 0);
    if (code && !PINMEM_BACKEND_IS_GPU) pins_backend_unregister(range, own); /* mlock can fail halfway */
    pinm_trace_slice("pins", code ? "pin refused" : "pin", start_ns, &(struct pinm_trace_value){"bytes", charge}, 1);
    pinm_pools_lock();
    pinm_budget_end(NULL, code ? charge : 0, !code);
    pinm_pools_unlock();
    return pinm_obstacle_of_code(code);
}

static pinmem_status pins_register(struct pins_pin *pin) {
    struct pins_registration *registration = calloc(1, sizeof *registration);
    if (registration) registration->range = pin->range;
    if (!registration || !tsearch(registration, &pins.registrations, pins_compare_overlap)) {
        free(registration);
        return PINM_FAIL_METADATA("a pin");
    }
    struct pins_range own = pins_own_pages(pin->range);
    pins_work_begin(registration);
    struct pinm_obstacle obstacle = pins_backend_register(pin->range, own);
    struct pinm_retries retries = {0};
    while (pinm_obstacle_is_shortage(obstacle) && own.end - own.start <= pinm_pools.limit &&
           pinm_reclaim_for_retry(&retries, obstacle)) {
        obstacle = pins_backend_register(pin->range, own);
    }
    pinmem_status status = pinm_obstacle_explain(obstacle, "pin a range of", pin->range.end - pin->range.start, NULL);
    pins_work_end(registration, !status);
    if (status) return status;
    pin->registration = registration;
    registration->pins = 1;
    return status;
}

static pinmem_status pins_unregister(struct pins_registration *registration) {
    struct pins_range range = registration->range, own = pins_own_pages(range);
    pins_work_begin(registration);
    uint64_t start_ns = pinm_clock_ns();
    int code = pinmem_backend_wait_devices(); /* HIP itself waits for one device only */
    if (!code) code = pins_backend_unregister(range, own);
    if (!code) {
        pinm_trace_slice("pins", "unpin", start_ns, &(struct pinm_trace_value){"bytes", own.end - own.start}, 1);
        pinm_pools_lock();
        pinm_budget_begin_unpin(NULL);
        pinm_budget_end_unpin(NULL, own.end - own.start);
        pinm_pools_unlock();
    }
    pinmem_status status = pinm_backend_explain(code, "unpin a range");
    pins_work_end(registration, code);
    return status;
}

static pinmem_status pins_refuse_overlap(struct pins_range range, const char *what) {
    return PINM_FAIL(
        PINMEM_ERR_OVERLAP,
        "cannot pin %s at %p: it overlaps %s, and no copy may span two registrations; keep it inside or outside",
        PINM_SIZE(range.end - range.start), (void *)range.start, what);
}

/* Needs the block's arena locked. */
static pinmem_status pins_rest_on_block(struct pins_range range, struct pinm_block block) {
    if (range.end > (uintptr_t)pinm_block_base(block) + pinm_note_size(block)) {
        return pins_refuse_overlap(range, "the end of a block");
    }
    struct pinm_note *note;
    pinmem_status status = pinm_note_get(block, &note);
    if (status == PINMEM_ERR_NO_MEMORY) return PINM_FAIL_METADATA("a pin");
    if (status) return PINM_FAIL(status, "cannot pin %p: another thread has just freed its block", (void *)range.start);
    note->pins++;
    return PINMEM_OK;
}

static pinmem_status pins_rest(struct pins_pin *pin) {
    struct pins_range range = pin->range;
    pin->registration = NULL;
    struct pinm_block block = pinm_block_find_and_lock((void *)range.start);
    if (block.extent) {
        bool pinned = !pinm_arena_inherited(block.extent->arena);
        pinmem_status status = pinned ? pins_rest_on_block(range, block) : PINMEM_OK;
        pinm_arena_unlock(block.extent->arena);
        if (pinned) return status;
    }
    if (pinm_chunks_overlap(range.start, range.end)) return pins_refuse_overlap(range, "a pool's memory");
    struct pins_registration *around = pins_overlapping(range.start, range.end);
    if (!around) return pins_register(pin);
    if (range.start < around->range.start || range.end > around->range.end)
        return pins_refuse_overlap(range, "an earlier pin");
    pin->registration = around;
    around->pins++;
    return PINMEM_OK;
}

static pinmem_status pins_lift(const struct pins_pin *pin) {
    if (pin->registration && pin->registration->pins == 1) return pins_unregister(pin->registration);
    if (pin->registration) {
        pin->registration->pins--;
    } else {
        struct pinm_block block = pinm_block_find_and_lock((void *)pin->range.start);
        pinm_note_find(block)->pins--;
        pinm_arena_unlock(block.extent->arena);
    }
    return PINMEM_OK;
}

static void pins_free_if_unused(struct pins_pin *pin) {
    if (pin->count || pin->inherited) return;
    tdelete(pin, &pins.by_range, pins_compare_exact);
    pinm_list_remove(&pin->link);
    free(pin);
}

static pinmem_status pins_add(struct pins_range range) {
    while (pins_waited(range)) continue;
    struct pins_pin *pin = pins_find(range);
    if (!pin) {
        pin = calloc(1, sizeof *pin);
        if (pin) pin->range = range;
        if (!pin || !tsearch(pin, &pins.by_range, pins_compare_exact)) {
            free(pin);
            return PINM_FAIL_METADATA("a pin");
        }
        pinm_list_append(&pins.all, &pin->link);
    }
    pinmem_status status = pin->count ? PINMEM_OK : pins_rest(pin);
    if (!status) pins.count += !pin->count++;
    pins_free_if_unused(pin);
    return status;
}

static pinmem_status pins_remove(struct pins_range range) {
    struct pins_pin *pin;
    do {
        pin = pins_find(range);
    } while (pins_waited(pin && pin->count && pin->registration ? pin->registration->range : range));
    if (!pin) {
        return PINM_FAIL(PINMEM_ERR_NOT_FOUND, "cannot unpin %zu bytes at %p: pass exactly what pinmem_pin was given",
                         range.end - range.start, (void *)range.start);
    }
    pinmem_status status = pin->count == 1 ? pins_lift(pin) : PINMEM_OK;
    if (status) return status;
    pins.count -= pin->count == 1;
    --*(pin->count ? &pin->count : &pin->inherited);
    pins_free_if_unused(pin);
    return PINMEM_OK;
}

static pinmem_status pins_change(void *ptr, size_t size, pinmem_status (*change)(struct pins_range range)) {
    uintptr_t start = (uintptr_t)ptr;
    if (!ptr || !size || start > INTPTR_MAX || size > INTPTR_MAX - start) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT,
                         "%zu bytes at %p is not a range of memory; check the pointer and the size", size, ptr);
    }
    pinmem_status status = pinm_start();
    if (status) return status;
    if (change == pins_add && !pinm_runtime_use()) return pinm_runtime_explain_lost("pin a range");
    pthread_mutex_lock(&pinm_pins_lock);
    status = change((struct pins_range){start, start + size});
    pthread_mutex_unlock(&pinm_pins_lock);
    return status;
}

pinmem_status pinmem_pin(void *ptr, size_t size) {
    return pins_change(ptr, size, pins_add);
}

pinmem_status pinmem_unpin(void *ptr, size_t size) {
    return pins_change(ptr, size, pins_remove);
}

bool pinm_pins_hold(const void *address) {
    pthread_mutex_lock(&pinm_pins_lock);
    const struct pins_registration *around = pins_overlapping((uintptr_t)address, (uintptr_t)address + 1);
    bool held = around && around->pins;
    pthread_mutex_unlock(&pinm_pins_lock);
    return held;
}

size_t pinm_pins_count(void) {
    pthread_mutex_lock(&pinm_pins_lock);
    size_t count = pins.count;
    pthread_mutex_unlock(&pinm_pins_lock);
    return count;
}

void pinm_pins_report(FILE *out) {
    pthread_mutex_lock(&pinm_pins_lock);
    (void)fprintf(out, "pins: %zu\n", pins.count);
    PINM_LIST_EACH(link, &pins.all) {
        const struct pins_pin *pin = PINM_ITEM_OF(link, struct pins_pin, link);
        if (!pin->count) continue;
        (void)fprintf(out, "  pin %p, %zu bytes, count %zu\n", (void *)pin->range.start,
                      pin->range.end - pin->range.start, pin->count);
    }
    pthread_mutex_unlock(&pinm_pins_lock);
}

void pinm_pins_inherit(void) {
    PINM_LIST_EACH(link, &pins.all) {
        struct pins_pin *pin = PINM_ITEM_OF(link, struct pins_pin, link);
        pin->inherited += pin->count;
        pin->count = 0;
        pins_free_if_unused(pin);
    }
    tdestroy(pins.registrations, free);
    pins.registrations = NULL;
    pins.count = 0;
    pins.less_busy = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pinm_list_init(&pins.busy);
}
