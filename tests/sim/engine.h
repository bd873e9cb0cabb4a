// The engine behind both vendors' interfaces. Its functions return the error codes that the vendors share.
//
// One mutex guards all state but the atomics. Recording and querying an event usually take no lock, so that they add
// little to a benchmark and hide no race from ThreadSanitizer. Streams and events are never freed, so a stale handle
// is recognised.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "tests/sim/sim.h"

namespace sim {

enum Code {
    kSuccess = 0,
    kInvalidValue = 1,
    kOutOfMemory = 2,
    kUnloading = 4,
    kInsufficientDriver = 35,
    kNoDevice = 100,
    kInvalidDevice = 101,
    kInvalidHandle = 400,
    kIllegalState = 401,
    kNotReady = 600,
    kContextIsDestroyed = 709,
    kAlreadyRegistered = 712,
    kNotRegistered = 713,
    kCaptureUnsupported = 900,
    kCaptureInvalidated = 901,
    kCaptureImplicit = 906,
    kCapturedEvent = 907,
};

#ifdef PINMEM_BACKEND_HIP
constexpr bool kHip = true;
#else
constexpr bool kHip = false;
#endif

// Both are numbered as the vendors number them.
enum class Mode { kGlobal, kThreadLocal, kRelaxed };
enum class Capture { kNone, kActive, kInvalidated };

// One step of a stream: some work, a wait for another stream to reach a mark, or else a hold.
struct Step {
    std::function<void()> work;
    Stream *after = nullptr;
    uint64_t mark = 0;
};
using Graph = std::vector<Step>;

// Has no destructor, so that the runtime works to the very end of a thread.
struct Thread {
    int device;
    bool bound;  // CUDA: the device's context is current
    struct {
        int device;
        bool bound;
    } pushed[4];
    int depth;
    int last_error;
    Mode mode;
    Stream *own_streams[kDevices];
    uint64_t calls[static_cast<int>(Call::kCount)];
};

struct Stream {
    int device = 0;
    bool blocking = false;  // ordered with the legacy stream
    std::atomic<bool> alive{true};
    std::deque<Step> steps;
    std::atomic<uint64_t> queued{0};
    std::atomic<uint64_t> done{0};  // a release store publishes the work's effects to whoever sees it done
    std::atomic<bool> held{false};  // the first step is a hold, with no release for it
    int holds = 0;
    int releases = 0;
    std::atomic<Capture> capture{Capture::kNone};
    Mode capture_mode = Mode::kGlobal;
    const Thread *capturer = nullptr;
    Graph captured;
};

struct Event {
    int device = 0;
    std::atomic<bool> alive{true};
    std::atomic<Stream *> stream{nullptr};
    std::atomic<uint64_t> mark{0};
    std::atomic<bool> captured{false};
};

struct Device {
    std::atomic<bool> active{false};
    std::atomic<Registered> registered{Registered::kOtherAddress};
    int references = 0;  // to the primary context, apart from the runtime's own
    Stream legacy;
    std::vector<Stream *> streams;       // the others, destroyed ones too until their work is done
    std::atomic<bool> unordered{false};  // a blocking stream has work that the legacy stream does not wait for
};

struct Callback {
    Stream *stream;  // held until it returns
    uint64_t mark;
    std::function<void()> function;
};

struct Range {
    enum Kind { kAllocated, kRegistered, kDevice } kind;
    char *start;
    size_t size;
    unsigned flags;
    int device;
    uint64_t serial;
};

struct Engine {
    std::mutex mutex;
    std::condition_variable released;
    std::atomic<int> waiters{0};
    std::atomic<int> hip_version{kHip62};
    std::atomic<Condition> condition{Condition::kNormal};
    std::function<int(Call)> hook;
    std::atomic<bool> used{false};
    std::atomic<bool> forked{false};
    Device devices[kDevices];
    std::deque<Stream> streams;
    std::deque<Event> events;
    std::deque<Event *> destroyed_events;
    std::deque<Callback> callbacks;
    std::vector<Stream *> capturing;
    std::atomic<bool> any_capture{false};
    std::map<const char *, Range> ranges;
    uint64_t serial = 0;
    size_t quota_total = SIZE_MAX;
    size_t quota_each = SIZE_MAX;
    Usage usage{};
};
using Lock = std::unique_lock<std::mutex>;

// calls.cc
extern Engine &engine;
extern __thread Thread self __attribute__((tls_model("initial-exec")));
[[noreturn]] void Violation(const char *what);
int Intercept(Call call);
const char *Describe(int code);

inline bool HipFrom(HipVersion version) {
    return kHip && engine.hip_version.load(std::memory_order_relaxed) >= version;
}
inline bool HipBefore(HipVersion version) {
    return kHip && !HipFrom(version);
}

// A call of CUDA's driver, which knows nothing of the last error.
template <class Body>
int DriverCall(Call call, Body body) {
    self.calls[static_cast<int>(call)]++;
    bool ordinary = engine.used.load(std::memory_order_relaxed) && !engine.hook &&
                    engine.condition.load(std::memory_order_relaxed) == Condition::kNormal;
    int code = ordinary ? kSuccess : Intercept(call);
    return code ? code : body();
}

template <class Body>
int RuntimeCall(Call call, Body body) {
    int code = DriverCall(call, body);
    if (HipBefore(kHip70) || (code && code != kNotReady)) self.last_error = code;
    return code;
}

// Gives the current device a context.
inline int Touch() {
    std::atomic<bool> &active = engine.devices[self.device].active;
    if (!active.load(std::memory_order_relaxed)) active = true;
    self.bound = true;
    return self.device;
}

// Any CUDA call that involves a device does so, if only by accident. HIP's need work for the device.
inline void TouchOnCuda() {
    if (!kHip) Touch();
}

// devices.cc
inline bool IsDevice(int device) {
    return device >= 0 && device < kDevices;
}
int SetDevice(int device);
int PciAddress(char *address, int size, int device);
int DeviceSynchronize();
void ResetDevice(int device);

// memory.cc
int Allocate(Range::Kind kind, void **ptr, size_t size, unsigned flags);
int Register(void *ptr, size_t size, unsigned flags);
int Unpin(Range::Kind kind, void *ptr);
int HostQuery(void *ptr, void **device_ptr, unsigned *flags);
int Copy(void *to, const void *from, size_t size, void *stream);
int Fill(void *to, int value, size_t size, void *stream);
void DropRanges(int device);

// streams.cc. Those that take a Stream need the lock.
int FindStream(void *handle, Stream **stream);
int StreamDevice(void *handle);
int Enqueue(Stream &stream, Step step);
int OrderWithLegacy(Stream &stream);
bool Advance(Stream &stream, uint64_t mark);
void Wait(Lock &lock, Stream &stream, uint64_t mark);
Stream *Hold(Lock &lock, void *handle);  // takes the lock, and keeps it
void Lift(Stream &stream, int holds);
void WaitForDevice(Lock &lock, int device);
int StreamCreate(void **handle, bool blocking);
int StreamDestroy(void *handle);
int StreamFinish(void *handle, bool wait);

// callbacks.cc
int AddCallback(void *handle, std::function<void()> function);
void WaitForCallbacks();

// events.cc
int EventCreate(void **handle);
int EventDestroy(void *handle);
int EventRecord(void *handle, void *stream);
int EventFinish(void *handle, bool wait);
int StreamWaitEvent(void *stream, void *handle);

// capture.cc. The first two need the lock.
int RefuseUnsafeCall();
bool BlocksLegacy(const Stream &stream, int device);
int IsCapturing(void *handle, Capture *capture);
int BeginCapture(void *handle, Mode mode);
int EndCapture(void *handle, Graph **graph);
int Instantiate(void **exec, void *graph);
int DestroyGraph(void *graph);
int Launch(const Graph &graph, void *handle);

}  // namespace sim
