// Streams: queues of steps that run only when somebody needs them to have run.
#include <algorithm>
#include <chrono>

#include "tests/sim/engine.h"

namespace sim {
namespace {

constexpr uintptr_t kLegacyHandle = 1;
constexpr uintptr_t kPerThreadHandle = 2;
constexpr auto kDeadlock = std::chrono::seconds(20);

bool IsIdle(const Stream &stream) {
    return stream.done == stream.queued;
}

void Push(Stream &stream, Step step) {
    stream.steps.push_back(std::move(step));
    stream.queued++;
}

void PushWait(Stream &stream, Stream &other) {
    if (!IsIdle(other)) Push(stream, {nullptr, &other, other.queued});
}

Stream &NewStream(bool blocking) {
    Stream &stream = engine.streams.emplace_back();
    stream.device = Touch();
    stream.blocking = blocking;
    auto &streams = engine.devices[stream.device].streams;
    auto gone = [](Stream *other) { return !other->alive && IsIdle(*other); };
    std::erase_if(streams, gone);
    streams.push_back(&stream);
    return stream;
}

}  // namespace

int FindStream(void *handle, Stream **stream) {
    auto number = reinterpret_cast<uintptr_t>(handle);
    if (number <= kLegacyHandle) {
        *stream = &engine.devices[Touch()].legacy;
    } else if (number == kPerThreadHandle) {
        Stream *&own = self.own_streams[Touch()];
        if (!own || !own->alive) {
            Lock lock(engine.mutex);
            own = &NewStream(true);
        }
        *stream = own;
    } else {
        TouchOnCuda();
        *stream = static_cast<Stream *>(handle);
    }
    if ((*stream)->alive.load(std::memory_order_relaxed)) return kSuccess;
    if (HipFrom(kHip70)) Violation("a destroyed stream was used, which crashes HIP 7");
    return kHip ? kContextIsDestroyed : kInvalidHandle;
}

int StreamDevice(void *handle) {
    if (reinterpret_cast<uintptr_t>(handle) <= kPerThreadHandle) return self.device;
    const auto *stream = static_cast<Stream *>(handle);
    return stream->alive.load(std::memory_order_relaxed) ? stream->device : -1;
}

// The legacy stream waits for the blocking streams of its device, and they for it.
int OrderWithLegacy(Stream &stream) {
    Device &device = engine.devices[stream.device];
    if (&stream != &device.legacy) {
        if (stream.blocking) PushWait(stream, device.legacy);
        return kSuccess;
    }
    int code = kSuccess;
    for (Stream *other : engine.capturing) {
        if (!BlocksLegacy(*other, stream.device)) continue;
        other->capture = Capture::kInvalidated;
        code = kCaptureImplicit;
    }
    if (code || !device.unordered.exchange(false)) return code;
    for (Stream *other : device.streams) {
        if (other->blocking) PushWait(stream, *other);
    }
    return kSuccess;
}

int Enqueue(Stream &stream, Step step) {
    if (stream.capture == Capture::kInvalidated) return kCaptureInvalidated;
    if (stream.capture == Capture::kActive) {
        stream.captured.push_back(std::move(step));
        return kSuccess;
    }
    if (int code = OrderWithLegacy(stream)) return code;
    if (stream.blocking) engine.devices[stream.device].unordered = true;
    Push(stream, std::move(step));
    return kSuccess;
}

// Runs the stream up to the mark, unless a hold is in the way.
bool Advance(Stream &stream, uint64_t mark) {
    while (stream.done < mark) {
        Step &step = stream.steps.front();
        if (step.work) {
            step.work();
        } else if (step.after) {
            if (!Advance(*step.after, step.mark)) return false;
        } else if (stream.releases > 0) {
            stream.releases--;
        } else {
            stream.held = true;
            return false;
        }
        stream.steps.pop_front();
        stream.done++;
    }
    return true;
}

void Wait(Lock &lock, Stream &stream, uint64_t mark) {
    if (Advance(stream, mark)) return;
    engine.waiters++;
    // The system clock, because ThreadSanitizer in clang 14 cannot follow a wait on the steady one.
    auto deadline = std::chrono::system_clock::now() + kDeadlock;
    if (!engine.released.wait_until(lock, deadline, [&] { return Advance(stream, mark); })) {
        Violation("deadlock: a call waits for a stream that nobody releases");
    }
    engine.waiters--;
}

void WaitForDevice(Lock &lock, int device) {
    Device &state = engine.devices[device];
    std::vector<std::pair<Stream *, uint64_t>> marks;
    if (!IsIdle(state.legacy)) marks.emplace_back(&state.legacy, state.legacy.queued);
    for (Stream *stream : state.streams) {
        if (!IsIdle(*stream)) marks.emplace_back(stream, stream->queued);
    }
    for (auto [stream, mark] : marks) Wait(lock, *stream, mark);
}

int StreamCreate(void **handle, bool blocking) {
    Lock lock(engine.mutex);
    *handle = &NewStream(blocking);
    return kSuccess;
}

// Its work goes on.
int StreamDestroy(void *handle) {
    Stream *stream = nullptr;
    if (reinterpret_cast<uintptr_t>(handle) <= kPerThreadHandle) return kInvalidHandle;
    if (int code = FindStream(handle, &stream)) return code;
    if (stream->capture != Capture::kNone) Violation("a stream was destroyed while it was capturing");
    stream->alive = false;
    return kSuccess;
}

int StreamFinish(void *handle, bool wait) {
    Stream *stream = nullptr;
    if (int code = FindStream(handle, &stream)) return code;
    Lock lock(engine.mutex);
    if (stream->capture != Capture::kNone) {
        stream->capture = Capture::kInvalidated;
        return kCaptureUnsupported;
    }
    if (int code = RefuseUnsafeCall()) return code;
    if (int code = stream->blocking ? kSuccess : OrderWithLegacy(*stream)) return code;
    if (wait) Wait(lock, *stream, stream->queued);
    return wait || Advance(*stream, stream->queued) ? kSuccess : kNotReady;
}

void Lift(Stream &stream, int holds) {
    stream.holds -= holds;
    stream.releases += holds;
    stream.held = false;
    engine.released.notify_all();
}

Stream *Hold(Lock &lock, void *handle) {
    Stream *held = nullptr;
    int code = FindStream(handle, &held);
    lock = Lock(engine.mutex);
    if (code || held->capture != Capture::kNone || Enqueue(*held, {}))
        Violation("a destroyed or capturing stream was held");
    held->holds++;
    return held;
}

Stream *Hold(pinmem_stream stream) {
    Lock lock;
    return Hold(lock, stream);
}

void Release(Stream *held) {
    Lock lock(engine.mutex);
    Lift(*held, std::min(held->holds, 1));
}

void ReleaseAll() {
    Lock lock(engine.mutex);
    for (Device &device : engine.devices) {
        Lift(device.legacy, device.legacy.holds);
        for (Stream *stream : device.streams) Lift(*stream, stream->holds);
    }
}

int Waiters() {
    return engine.waiters;
}

}  // namespace sim
