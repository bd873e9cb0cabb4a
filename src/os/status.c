#include <pinmem/status.h>

const char *pinmem_strerror(pinmem_status status) {
    static const char *const texts[] = {
        [PINMEM_OK] = "success",
        [PINMEM_ERR_ARGUMENT] = "invalid argument",
        [PINMEM_ERR_NO_MEMORY] = "out of memory",
        [PINMEM_ERR_LIMIT] = "limit on pinned memory reached",
        [PINMEM_ERR_INVALID_PTR] = "not a live pinmem block",
        [PINMEM_ERR_NO_DEVICE] = "no GPU or no driver",
        [PINMEM_ERR_BACKEND] = "the runtime or the system failed",
        [PINMEM_ERR_CAPTURE] = "a stream is capturing",
        [PINMEM_ERR_FORKED] = "not possible after fork",
        [PINMEM_ERR_OVERLAP] = "ranges overlap",
        [PINMEM_ERR_RANGE] = "out of range",
        [PINMEM_ERR_NOT_FOUND] = "not found",
        [PINMEM_ERR_PERMISSION] = "access not permitted",
        [PINMEM_ERR_BUSY] = "still in use",
        [PINMEM_ERR_DEADLOCK] = "waiting would deadlock",
        [PINMEM_ERR_TIMEOUT] = "timed out",
        [PINMEM_ERR_PEER_LOST] = "a rank has died or left",
        [PINMEM_ERR_DAMAGED] = "a rank died while changing these bytes",
        [PINMEM_ERR_UNSUPPORTED] = "not supported",
    };
    return (unsigned)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}

const char *pinmem_version(void) {
    return PINMEM_VERSION;
}
