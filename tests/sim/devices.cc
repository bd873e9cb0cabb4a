// Choosing, waiting for and resetting devices.
#include <algorithm>
#include <cstdio>

#include "tests/sim/engine.h"

namespace sim {

int SetDevice(int device) {
    if (!IsDevice(device)) return kInvalidDevice;
    self.device = device;
    TouchOnCuda();
    return kSuccess;
}

int PciAddress(char *address, int size, int device) {
    if (!IsDevice(device)) return kInvalidDevice;
    // A domain that no machine has, so that sysfs knows nothing of it.
    std::snprintf(address, static_cast<size_t>(size), kHip ? "fff0:%02x:00.0" : "FFF0:%02X:00.0", 0xAB + device);
    return kSuccess;
}

int DeviceSynchronize() {
    Lock lock(engine.mutex);
    int device = Touch();
    int code = kSuccess;
    for (Stream *stream : engine.capturing) {  // in every mode, and on HIP for every device
        if (!kHip && stream->device != device) continue;
        stream->capture = Capture::kInvalidated;
        code = kCaptureUnsupported;
    }
    if (!code) WaitForDevice(lock, device);
    return code;
}

void ResetDevice(int device) {
    WaitForCallbacks();
    Lock lock(engine.mutex);
    Device &state = engine.devices[device];
    for (Stream *stream : state.streams) stream->alive = false;
    state.streams.push_back(&state.legacy);
    for (Stream *stream : state.streams) {
        stream->steps.clear();
        stream->done = stream->queued.load();
        stream->holds = stream->releases = 0;
        stream->held = false;
        stream->capture = Capture::kNone;
    }
    state.streams.clear();
    auto &capturing = engine.capturing;
    std::erase_if(capturing, [](Stream *stream) { return !stream->alive; });
    engine.any_capture = !capturing.empty();
    for (Event &event : engine.events) {
        if (event.device == device && event.alive.exchange(false)) engine.usage.events--;
    }
    DropRanges(device);
    state.references = 0;
    state.active = false;
    engine.released.notify_all();
}

Usage InUse() {
    Lock lock(engine.mutex);
    Usage usage = engine.usage;
    for (int device = 0; device < kDevices; device++) usage.devices |= engine.devices[device].active ? 1U << device : 0;
    return usage;
}

}  // namespace sim
