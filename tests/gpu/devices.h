// Streams, device memory and captures for tests, on a real runtime or a simulated one.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <memory>

#include "examples/gpu.h"

#define ASSERT_GPU(call) ASSERT_EQ(call, gpuSuccess)
#define EXPECT_GPU(call) EXPECT_EQ(call, gpuSuccess)

#define SKIP_WITH_ONE_DEVICE() \
    if (DeviceCount() < 2) GTEST_SKIP() << "this needs two devices"

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = kKiB * kKiB;
constexpr size_t kGiB = kMiB * kKiB;
constexpr size_t kSize = 64 * kKiB;  // of a block, where any would do

// 0 with no driver.
int DeviceCount();

// With no device, says so and ends the program with 77.
void RequireDevice();

// The major release of HIP on AMD, or 0 where the runtime is CUDA's.
int HipRelease();

// Whether a call that succeeds leaves the last error alone.
inline bool KeepsLastError() {
    return HipRelease() == 0 || HipRelease() >= 7;
}

// Whether the runtime knows the address as pinned.
bool IsPinned(const void *address);

// Runs the body on a new thread, which has chosen no device, and waits for it.
void OnAnotherThread(const std::function<void()> &body);

// Requires a device. A death test starts the program afresh, since the runtime does not survive a fork.
class DeviceTest : public testing::Test {
 protected:
    void SetUp() override;
    void TearDown() override;
};

// A stream of the current device.
class Stream {
 public:
    explicit Stream(unsigned flags = gpuStreamNonBlocking);
    Stream(const Stream &) = delete;
    Stream &operator=(const Stream &) = delete;
    ~Stream();
    operator gpuStream_t() const { return stream_; }

 private:
    gpuStream_t stream_ = nullptr;
};

// Holds back whatever is queued on the stream after it, until it is opened or destroyed. Open gates in the order of
// their making: a real runtime may run all streams' callbacks on one thread.
class Gate {
 public:
    explicit Gate(gpuStream_t stream);
    Gate(const Gate &) = delete;
    Gate &operator=(const Gate &) = delete;
    ~Gate() { Open(); }
    void Open() {
        if (open_) open_();
        open_ = nullptr;
    }

 private:
    std::function<void()> open_;
};

// Whether the call, made on another thread, returns only once the gate is open. It opens the gate.
bool WaitsFor(Gate &gate, const std::function<void()> &call);

class DeviceBuffer {
 public:
    explicit DeviceBuffer(size_t size);
    DeviceBuffer(const DeviceBuffer &) = delete;
    DeviceBuffer &operator=(const DeviceBuffer &) = delete;
    ~DeviceBuffer();

    [[nodiscard]] void *data() const { return data_; }

    // Queues a copy that fills the buffer.
    gpuError_t Upload(const void *from, gpuStream_t stream) const;

    // Waits for the stream, and counts the bytes that have this value.
    [[nodiscard]] size_t Count(int value, gpuStream_t stream) const;

 private:
    void *data_ = nullptr;
    size_t size_;
};

class Capture {
 public:
    Capture(gpuStream_t stream, gpuStreamCaptureMode mode);
    Capture(const Capture &) = delete;
    Capture &operator=(const Capture &) = delete;
    ~Capture();

    // Ends the capture, and says whether it gave a graph.
    bool End();

    // Launches that graph on the stream.
    void Replay();

 private:
    gpuStream_t stream_;
    bool capturing_;
    gpuGraph_t graph_ = nullptr;
    gpuGraphExec_t exec_ = nullptr;
};
