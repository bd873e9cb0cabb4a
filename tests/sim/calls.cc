// What every call goes through: the fork rule, the conditions and the hook.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>

#include "tests/sim/engine.h"

namespace sim {
namespace {

HipVersion FirstHipVersion() {
    const char *named = std::getenv("PINMEM_SIM_HIP");
    if (!named) return kHip62;
    for (HipVersion version : {kHip52, kHip57, kHip62, kHip70}) {
        if (std::to_string(version) == named) return version;
    }
    Violation("PINMEM_SIM_HIP is none of 50200000, 50700000, 60200000 and 70000000");
}

Engine &NewEngine() {
    // In a child of a process that has used the runtime, every call leaves the ordinary path.
    pthread_atfork(nullptr, nullptr, [] { engine.forked = engine.used.exchange(false) || engine.forked; });
    auto *created = new Engine;  // never destroyed: calls come from static destructors too
    for (int device = 0; device < kDevices; device++) created->devices[device].legacy.device = device;
    created->hip_version = FirstHipVersion();
    return *created;
}

}  // namespace

Engine &engine = NewEngine();
__thread Thread self;

void Violation(const char *what) {
    std::fprintf(stderr, "simulator: %s\n", what);
    std::abort();
}

int Intercept(Call call) {
    if (engine.forked) Violation("a forked child called the runtime");
    // As CUDA does, it unloads in an exit handler that its first call registers.
    if (!engine.used.exchange(true) && !kHip) std::atexit([] { engine.condition = Condition::kUnloading; });
    switch (engine.condition.load(std::memory_order_relaxed)) {
    case Condition::kUnloading:
        return kUnloading;
    case Condition::kNoDriver:
        if (!kHip) return kInsufficientDriver;
        return call == Call::kHostAlloc && HipBefore(kHip57) ? kInvalidDevice : kNoDevice;
    case Condition::kNormal:
        break;
    }
    return engine.hook ? engine.hook(call) : kSuccess;
}

const char *Describe(int code) {
    switch (code) {
    case kSuccess:
        return "no error";
    case kInvalidValue:
        return "invalid argument";
    case kOutOfMemory:
        return "out of memory";
    case kUnloading:
        return "the runtime is unloading";
    case kInsufficientDriver:
    case kNoDevice:
        return "no driver or no device";
    case kInvalidDevice:
    case kInvalidHandle:
    case kContextIsDestroyed:
        return "invalid device, stream or event";
    default:
        return code >= kCaptureUnsupported && code <= kCapturedEvent ? "not permitted during capture"
                                                                     : "simulated error";
    }
}

uint64_t Calls(Call call) {
    return self.calls[static_cast<int>(call)];
}
uint64_t Calls() {
    return std::accumulate(std::begin(self.calls), std::end(self.calls), uint64_t{0});
}
int CurrentDevice() {
    return self.device;
}
bool IsRelaxed() {
    return self.mode == Mode::kRelaxed;
}
void OnCall(std::function<int(Call)> hook) {
    engine.hook = std::move(hook);
}
void SetCondition(Condition condition) {
    engine.condition = condition;
}
void SetHipVersion(HipVersion version) {
    engine.hip_version = version;
}

void Restart() {
    OnCall(nullptr);
    SetCondition(Condition::kNormal);
    SetHipVersion(FirstHipVersion());
    SetQuota(SIZE_MAX);
    for (int device = 0; device < kDevices; device++) {
        ResetDevice(device);
        SetRegistered(device, Registered::kOtherAddress);
    }
    Lock lock(engine.mutex);
    engine.usage = {};
    self = {};
}

}  // namespace sim
