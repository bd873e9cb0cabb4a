// Controls the simulated CUDA or HIP runtime, which --config=cuda_sim and --config=hip_sim link in place of the real
// one.
//
// It has two devices. Queued work runs as late as it can: when a thread waits for it, or asks whether it is done. What
// would crash, hang or silently corrupt memory on a real runtime aborts here, with a line that begins "simulator:".
#pragma once

#include <pinmem/backend.h>

#include <cstddef>
#include <cstdint>
#include <functional>

#pragma GCC visibility push(default)
namespace sim {

constexpr int kDevices = 2;

// The calls that can fail, without their vendor's prefix.
enum class Call {
    kGetDeviceCount,
    kGetDevice,
    kSetDevice,
    kRuntimeQuery,  // its version, a device's attribute or PCI address, or a driver function
    kContextQuery,  // which contexts exist, and which is current
    kContextPush,   // or retain, or release
    kContextPop,
    kDeviceSynchronize,
    kDeviceReset,
    kHostAlloc,
    kFreeHost,
    kHostRegister,
    kHostUnregister,
    kHostQuery,  // a device pointer or flags
    kMalloc,
    kFree,
    kCopy,  // or fill
    kStreamCreate,
    kStreamDestroy,
    kStreamDevice,
    kStreamQuery,
    kStreamSynchronize,
    kStreamWaitEvent,  // or a callback
    kEventCreate,
    kEventDestroy,
    kEventRecord,
    kEventQuery,
    kEventSynchronize,
    kIsCapturing,
    kExchangeCaptureMode,
    kGraph,  // beginning and ending a capture, and all that is done with its graph
    kCount
};

// Stops a stream of the current device at what it has queued so far: what is queued later waits for a release.
// Release lifts the stream's oldest hold. It takes what Hold gave, which names the stream from any thread and device.
struct Stream;
Stream *Hold(pinmem_stream stream);
void Release(Stream *held);
void ReleaseAll();

// How many threads are inside the runtime, waiting for a held stream.
int Waiters();

// How many calls this thread has made.
uint64_t Calls(Call call);
uint64_t Calls();

// This thread's device, and whether it is in the relaxed capture mode. Asking is not a call of the runtime's.
int CurrentDevice();
bool IsRelaxed();

// Runs on the calling thread before every call, which fails with the code that it returns, unless that is 0. Set it
// only while no other thread is in the runtime.
void OnCall(std::function<int(Call)> hook);

// Refuses to pin more than `total` bytes in all, or more than `each` in one call.
void SetQuota(size_t total, size_t each = SIZE_MAX);

// What a CUDA device does with registered memory. It starts with another address for it, as HIP's always has.
enum class Registered { kOtherAddress, kSameAddress, kUnsupported };
void SetRegistered(int device, Registered support);

enum class Condition { kNormal, kNoDriver, kUnloading };
void SetCondition(Condition condition);

// The HIP release to act as. They differ in the last error, in capture, and in telling which devices are in use.
// A process starts as the one that PINMEM_SIM_HIP names, such as 50700000, or else as 6.2.
enum HipVersion { kHip52 = 50200000, kHip57 = 50700000, kHip62 = 60200000, kHip70 = 70000000 };
void SetHipVersion(HipVersion version);

struct Usage {
    size_t allocations;    // of pinned memory
    size_t registrations;  // of the caller's memory
    size_t pinned_bytes;   // of both
    size_t events;
    size_t pageable_copies;
    unsigned devices;  // a bit for each that has a context
};
Usage InUse();

// The vendor's flags for the pinned range around an address. It must be in one.
unsigned FlagsAt(const void *address);

// Resets both devices, this thread and every control above: the runtime is as in a new process.
void Restart();

}  // namespace sim
#pragma GCC visibility pop
