// Capturing a stream into a graph, and the calls that each capture mode forbids meanwhile.
#include <algorithm>

#include "tests/sim/engine.h"

namespace sim {

int RefuseUnsafeCall() {
    if (self.mode == Mode::kRelaxed) return kSuccess;
    int code = kSuccess;
    for (Stream *stream : engine.capturing) {
        bool forbids = stream->capturer == &self ? stream->capture_mode != Mode::kRelaxed
                                                 : stream->capture_mode == Mode::kGlobal && self.mode == Mode::kGlobal;
        if (!forbids) continue;
        if (!HipBefore(kHip62)) stream->capture = Capture::kInvalidated;
        code = kCaptureUnsupported;
    }
    return code;
}

bool BlocksLegacy(const Stream &stream, int device) {
    return stream.blocking && (kHip || stream.device == device);
}

int IsCapturing(void *handle, Capture *capture) {
    Stream *stream = nullptr;
    if (int code = FindStream(handle, &stream)) return code;
    if (engine.any_capture.load(std::memory_order_relaxed) && stream == &engine.devices[stream->device].legacy) {
        Lock lock(engine.mutex);
        for (const Stream *other : engine.capturing) {
            if (BlocksLegacy(*other, stream->device)) return kCaptureImplicit;
        }
    }
    *capture = stream->capture.load(std::memory_order_relaxed);
    return kSuccess;
}

int BeginCapture(void *handle, Mode mode) {
    Stream *stream = nullptr;
    if (int code = FindStream(handle, &stream)) return code;
    Lock lock(engine.mutex);
    if (stream == &engine.devices[stream->device].legacy) return kCaptureUnsupported;
    if (stream->capture != Capture::kNone) return kIllegalState;
    stream->capture = Capture::kActive;
    stream->capture_mode = mode;
    stream->capturer = &self;
    stream->captured.clear();
    engine.capturing.push_back(stream);
    engine.any_capture = true;
    return kSuccess;
}

int EndCapture(void *handle, Graph **graph) {
    Stream *stream = nullptr;
    if (int code = FindStream(handle, &stream)) return code;
    Lock lock(engine.mutex);
    Capture capture = stream->capture.exchange(Capture::kNone);
    if (capture == Capture::kNone) return kIllegalState;
    std::erase(engine.capturing, stream);
    engine.any_capture = !engine.capturing.empty();
    *graph = capture == Capture::kActive ? new Graph(std::move(stream->captured)) : nullptr;
    return *graph ? kSuccess : kCaptureInvalidated;
}

int Instantiate(void **exec, void *graph) {
    *exec = new Graph(*static_cast<Graph *>(graph));
    return kSuccess;
}

int DestroyGraph(void *graph) {
    delete static_cast<Graph *>(graph);
    return kSuccess;
}

int Launch(const Graph &graph, void *handle) {
    Stream *stream = nullptr;
    int code = FindStream(handle, &stream);
    Lock lock(engine.mutex);
    for (const Step &step : graph) code = code ? code : Enqueue(*stream, step);
    return code;
}

}  // namespace sim
