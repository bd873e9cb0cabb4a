/* What is particular to CUDA's streams and events. ../gpu/streams.h holds the rest. */
#ifndef PINMEM_BACKENDS_CUDA_STREAMS_H
#define PINMEM_BACKENDS_CUDA_STREAMS_H

/* NULL is the legacy stream here, even in a vendored copy that is compiled for per-thread default streams. */
static inline cudaStream_t pinmem_cuda_stream(pinmem_stream stream) {
    return stream ? stream : cudaStreamLegacy;
}

static inline int pinmem_vendor_capture_status(pinmem_stream stream, enum cudaStreamCaptureStatus *status) {
    return (int)cudaStreamIsCapturing(pinmem_cuda_stream(stream), status);
}

static inline int pinmem_vendor_event_create(pinmem_backend_event *event) {
    cudaEvent_t created = NULL;
    int code = (int)cudaEventCreateWithFlags(&created, cudaEventDisableTiming);
    *event = created;
    return code;
}

static inline int pinmem_vendor_event_record(pinmem_backend_event event, pinmem_stream stream) {
    return (int)cudaEventRecord((cudaEvent_t)event, pinmem_cuda_stream(stream));
}

static inline int pinmem_vendor_event_query(pinmem_backend_scope *scope, pinmem_backend_event event) {
    (void)scope;
    return (int)cudaEventQuery((cudaEvent_t)event);
}

static inline int pinmem_vendor_event_destroy(pinmem_backend_event event) {
    return (int)cudaEventDestroy((cudaEvent_t)event);
}

#endif
