// The functions that both vendors declare alike.
#include "tests/sim/api.h"

#include <utility>

using namespace sim;

const char *gpuGetErrorString(gpuError_t error) {
    return Describe(error);
}
gpuError_t gpuPeekAtLastError() {
    return static_cast<gpuError_t>(self.last_error);
}
gpuError_t gpuGetLastError() {
    return static_cast<gpuError_t>(std::exchange(self.last_error, kSuccess));
}

gpuError_t gpuGetDeviceCount(int *count) {
    return Answer(Call::kGetDeviceCount, count, kDevices);
}
gpuError_t gpuGetDevice(int *device) {
    return Answer(Call::kGetDevice, device, self.device);
}

gpuError_t gpuSetDevice(int device) {
    return Api(Call::kSetDevice, [&] { return SetDevice(device); });
}

gpuError_t gpuDeviceGetPCIBusId(char *address, int size, int device) {
    return Api(Call::kRuntimeQuery, [&] { return PciAddress(address, size, device); });
}

gpuError_t gpuDeviceSynchronize() {
    return Api(Call::kDeviceSynchronize, DeviceSynchronize);
}

gpuError_t gpuDeviceReset() {
    return Api(Call::kDeviceReset, [] {
        ResetDevice(self.device);
        return kSuccess;
    });
}

gpuError_t gpuMalloc(void **ptr, size_t size) {
    return Api(Call::kMalloc, [&] { return Allocate(Range::kDevice, ptr, size, 0); });
}

gpuError_t gpuFree(void *ptr) {
    return Api(Call::kFree, [&] { return Unpin(Range::kDevice, ptr); });
}

gpuError_t gpuFreeHost(void *ptr) {
    return Api(Call::kFreeHost, [&] { return Unpin(Range::kAllocated, ptr); });
}

gpuError_t gpuHostRegister(void *ptr, size_t size, unsigned flags) {
    return Api(Call::kHostRegister, [&] { return flags > 0xF ? kInvalidValue : Register(ptr, size, flags); });
}

gpuError_t gpuHostUnregister(void *ptr) {
    return Api(Call::kHostUnregister, [&] { return Unpin(Range::kRegistered, ptr); });
}

gpuError_t gpuHostGetDevicePointer(void **device_ptr, void *ptr, unsigned flags) {
    return Api(Call::kHostQuery, [&] { return flags ? kInvalidValue : HostQuery(ptr, device_ptr, nullptr); });
}

gpuError_t gpuHostGetFlags(unsigned *flags, void *ptr) {
    return Api(Call::kHostQuery, [&] { return HostQuery(ptr, nullptr, flags); });
}

gpuError_t gpuMemcpy(void *to, const void *from, size_t size, gpuMemcpyKind /*kind*/) {
    return Api(Call::kCopy, [&] {
        int code = Copy(to, from, size, nullptr);
        return code ? code : StreamFinish(nullptr, true);
    });
}

gpuError_t gpuMemcpyAsync(void *to, const void *from, size_t size, gpuMemcpyKind /*kind*/, gpuStream_t stream) {
    return Api(Call::kCopy, [&] { return Copy(to, from, size, stream); });
}

gpuError_t gpuMemsetAsync(void *to, int value, size_t size, gpuStream_t stream) {
    return Api(Call::kCopy, [&] { return Fill(to, value, size, stream); });
}

gpuError_t gpuStreamCreateWithFlags(gpuStream_t *stream, unsigned flags) {
    bool blocking = !(flags & gpuStreamNonBlocking);
    return Api(Call::kStreamCreate, [&] { return StreamCreate(reinterpret_cast<void **>(stream), blocking); });
}

gpuError_t gpuStreamDestroy(gpuStream_t stream) {
    return Api(Call::kStreamDestroy, [&] { return StreamDestroy(stream); });
}

gpuError_t gpuStreamQuery(gpuStream_t stream) {
    return Api(Call::kStreamQuery, [&] { return StreamFinish(stream, false); });
}

gpuError_t gpuStreamSynchronize(gpuStream_t stream) {
    return Api(Call::kStreamSynchronize, [&] { return StreamFinish(stream, true); });
}

gpuError_t gpuStreamWaitEvent(gpuStream_t stream, gpuEvent_t event, unsigned /*flags*/) {
    return Api(Call::kStreamWaitEvent, [&] { return StreamWaitEvent(stream, event); });
}

gpuError_t gpuStreamAddCallback(gpuStream_t stream, GPU_NAME(StreamCallback_t) callback, void *argument,
                                unsigned /*flags*/) {
    return Api(Call::kStreamWaitEvent,
               [&] { return AddCallback(stream, [=] { callback(stream, gpuSuccess, argument); }); });
}

gpuError_t gpuEventCreateWithFlags(gpuEvent_t *event, unsigned /*flags*/) {
    return Api(Call::kEventCreate, [&] { return EventCreate(reinterpret_cast<void **>(event)); });
}

gpuError_t gpuEventDestroy(gpuEvent_t event) {
    return Api(Call::kEventDestroy, [&] { return EventDestroy(event); });
}

gpuError_t gpuEventRecord(gpuEvent_t event, gpuStream_t stream) {
    return Api(Call::kEventRecord, [&] { return EventRecord(event, stream); });
}

gpuError_t gpuEventQuery(gpuEvent_t event) {
    return Api(Call::kEventQuery, [&] { return EventFinish(event, false); });
}

gpuError_t gpuEventSynchronize(gpuEvent_t event) {
    return Api(Call::kEventSynchronize, [&] { return EventFinish(event, true); });
}

gpuError_t gpuStreamIsCapturing(gpuStream_t stream, gpuStreamCaptureStatus *status) {
    return Api(Call::kIsCapturing, [&] {
        Capture capture = Capture::kNone;
        int code = IsCapturing(stream, &capture);
        if (!code) *status = static_cast<gpuStreamCaptureStatus>(capture);
        return code;
    });
}

gpuError_t gpuThreadExchangeStreamCaptureMode(gpuStreamCaptureMode *mode) {
    return Api(Call::kExchangeCaptureMode, [&] {
        TouchOnCuda();
        *mode = static_cast<gpuStreamCaptureMode>(std::exchange(self.mode, static_cast<Mode>(*mode)));
        return kSuccess;
    });
}

gpuError_t gpuStreamBeginCapture(gpuStream_t stream, gpuStreamCaptureMode mode) {
    return Api(Call::kGraph, [&] { return BeginCapture(stream, static_cast<Mode>(mode)); });
}

gpuError_t gpuStreamEndCapture(gpuStream_t stream, gpuGraph_t *graph) {
    return Api(Call::kGraph, [&] { return EndCapture(stream, reinterpret_cast<Graph **>(graph)); });
}

gpuError_t gpuGraphLaunch(gpuGraphExec_t exec, gpuStream_t stream) {
    return Api(Call::kGraph, [&] { return Launch(*reinterpret_cast<Graph *>(exec), stream); });
}

gpuError_t gpuGraphDestroy(gpuGraph_t graph) {
    return Api(Call::kGraph, [&] { return DestroyGraph(graph); });
}

gpuError_t gpuGraphExecDestroy(gpuGraphExec_t exec) {
    return Api(Call::kGraph, [&] { return DestroyGraph(exec); });
}

SIM_PER_THREAD(MemcpyAsync, gpuMemcpyAsync(to, from, size, kind, stream), void *to, const void *from, size_t size,
               gpuMemcpyKind kind, gpuStream_t stream)
SIM_PER_THREAD(EventRecord, gpuEventRecord(event, stream), gpuEvent_t event, gpuStream_t stream)
SIM_PER_THREAD(StreamIsCapturing, gpuStreamIsCapturing(stream, status), gpuStream_t stream,
               gpuStreamCaptureStatus *status)
SIM_PER_THREAD(StreamSynchronize, gpuStreamSynchronize(stream), gpuStream_t stream)
