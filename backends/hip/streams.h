/* What is particular to HIP's streams and events on AMD. ../gpu/streams.h holds the rest. */
#ifndef PINMEM_BACKENDS_HIP_STREAMS_H
#define PINMEM_BACKENDS_HIP_STREAMS_H

#include <stdlib.h>

/* NULL is the legacy stream here, even in a vendored copy that is compiled for per-thread default streams. HIP's macros
 * then hide the two functions that treat it so, and their replacements take no handle for it. */
hipError_t pinmem_hip_record(hipEvent_t event, hipStream_t stream) __asm__("hipEventRecord");
hipError_t pinmem_hip_is_capturing(hipStream_t stream, hipStreamCaptureStatus *status) __asm__("hipStreamIsCapturing");

struct pinmem_hip_event {
    hipEvent_t event;
    hipStream_t stream; /* where it was last recorded */
};

static inline int pinmem_vendor_capture_status(pinmem_stream stream, hipStreamCaptureStatus *status) {
    return (int)pinmem_hip_is_capturing(stream, status);
}

static inline int pinmem_vendor_event_create(pinmem_backend_event *event) {
    struct pinmem_hip_event *created = (struct pinmem_hip_event *)calloc(1, sizeof *created);
    int code =
        created ? (int)hipEventCreateWithFlags(&created->event, hipEventDisableTiming) : (int)hipErrorOutOfMemory;
    *event = code ? NULL : created;
    if (code) free(created);
    return code;
}

static inline int pinmem_vendor_event_record(pinmem_backend_event event, pinmem_stream stream) {
    struct pinmem_hip_event *ours = (struct pinmem_hip_event *)event;
    ours->stream = stream;
    return (int)pinmem_hip_record(ours->event, stream);
}

/* From HIP 6, querying an event ends the capture of its stream, even if it was recorded before the capture began. */
static inline int pinmem_vendor_event_query(pinmem_backend_scope *scope, pinmem_backend_event event) {
    const struct pinmem_hip_event *ours = (const struct pinmem_hip_event *)event;
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    /* The stream may be destroyed by now. In HIP 7 the call for its device still checks that, and the other does not.
     */
    if (ours->stream && hipGetStreamDeviceId(ours->stream) >= 0) {
        pinmem_gpu_note(scope, (int)pinmem_hip_is_capturing(ours->stream, &status));
    }
    return status == hipStreamCaptureStatusActive ? (int)hipErrorCapturedEvent : (int)hipEventQuery(ours->event);
}

static inline int pinmem_vendor_event_destroy(pinmem_backend_event event) {
    struct pinmem_hip_event *ours = (struct pinmem_hip_event *)event;
    int code = (int)hipEventDestroy(ours->event);
    free(ours);
    return code;
}

#endif
