// Events. One is a stream and a mark in it, so recording and querying take constant time however many are pending.
#include "tests/sim/engine.h"

namespace sim {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// Enough to recognise a stale handle, and few enough that a test can look for leaks in the heap.
constexpr size_t kDestroyedKept = 16;

Event &FindEvent(void *handle) {
    auto *event = static_cast<Event *>(handle);
    if (!event || !event->alive.load(kRelaxed)) Violation("an event was used that is destroyed, perhaps by a reset");
    TouchOnCuda();
    return *event;
}

// Whether recording here must first wait for other streams.
bool NeedsOrdering(const Stream &stream) {
    const Device &device = engine.devices[stream.device];
    if (&stream == &device.legacy) return device.unordered.load(kRelaxed) || engine.any_capture.load(kRelaxed);
    return stream.blocking && device.legacy.done.load(kRelaxed) != device.legacy.queued.load(kRelaxed);
}

int RefuseDuringCapture(const Event &event, Stream *stream) {
    if (HipBefore(kHip62)) return kSuccess;
    Lock lock(engine.mutex);
    // HIP looks at what the event's stream is doing now, and not at what it did when the event was recorded.
    if (stream && stream->capture != Capture::kNone && (kHip || event.captured)) {
        stream->capture = Capture::kInvalidated;
        return kCapturedEvent;
    }
    return HipBefore(kHip70) ? kSuccess : RefuseUnsafeCall();
}

}  // namespace

int EventCreate(void **handle) {
    Lock lock(engine.mutex);
    TouchOnCuda();
    const bool reuse = engine.destroyed_events.size() > kDestroyedKept;
    Event &event = reuse ? *new (engine.destroyed_events.front()) Event : engine.events.emplace_back();
    if (reuse) engine.destroyed_events.pop_front();
    event.device = self.device;
    engine.usage.events++;
    *handle = &event;
    return kSuccess;
}

int EventDestroy(void *handle) {
    Lock lock(engine.mutex);
    engine.destroyed_events.emplace_back(&FindEvent(handle))->alive = false;
    engine.usage.events--;
    return kSuccess;
}

int EventRecord(void *handle, void *stream) {
    Event &event = FindEvent(handle);
    Stream *queue = nullptr;
    if (int code = FindStream(stream, &queue)) return code;
    if (queue->device != event.device) return kInvalidHandle;
    Capture capture = queue->capture.load(kRelaxed);
    if (capture == Capture::kInvalidated) return kCaptureInvalidated;
    if (capture == Capture::kNone && NeedsOrdering(*queue)) {
        Lock lock(engine.mutex);
        if (int code = OrderWithLegacy(*queue)) return code;
    }
    event.captured.store(capture == Capture::kActive, kRelaxed);
    event.stream.store(queue, kRelaxed);
    event.mark.store(queue->queued.load(kRelaxed), kRelaxed);
    return kSuccess;
}

int EventFinish(void *handle, bool wait) {
    const Event &event = FindEvent(handle);
    Stream *stream = event.stream.load(kRelaxed);
    if (int code = engine.any_capture.load(kRelaxed) ? RefuseDuringCapture(event, stream) : kSuccess) return code;
    uint64_t mark = event.mark.load(kRelaxed);
    if (!stream || stream->done.load(std::memory_order_acquire) >= mark) return kSuccess;
    if (!wait && stream->held.load(kRelaxed)) return kNotReady;
    Lock lock(engine.mutex);
    if (wait) Wait(lock, *stream, mark);
    return Advance(*stream, mark) ? kSuccess : kNotReady;
}

int StreamWaitEvent(void *stream, void *handle) {
    const Event &event = FindEvent(handle);
    Stream *queue = nullptr;
    if (int code = FindStream(stream, &queue)) return code;
    if (event.captured || queue->capture != Capture::kNone) Violation("a capture across streams is not simulated");
    Lock lock(engine.mutex);
    return event.stream ? Enqueue(*queue, {nullptr, event.stream, event.mark}) : kSuccess;
}

}  // namespace sim
