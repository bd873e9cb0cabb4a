#include "tests/gpu/devices.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

int DeviceCount() {
    int count = 0;
    if (gpuGetDeviceCount(&count) != gpuSuccess) (void)gpuGetLastError();
    return count;
}

void RequireDevice() {
    if (DeviceCount() > 0) return;
    std::fputs("there is no GPU, and this test needs one; --config=cuda_sim or hip_sim simulates two\n", stderr);
    std::exit(77);
}

int HipRelease() {
    int version = 0;
#if defined(PINMEM_BACKEND_HIP) && !defined(__HIP_PLATFORM_NVIDIA__)
    EXPECT_GPU(hipRuntimeGetVersion(&version));
#endif
    return version / 10000000;
}

bool IsPinned(const void *address) {
    void *device_ptr = nullptr;
    if (gpuHostGetDevicePointer(&device_ptr, const_cast<void *>(address), 0) == gpuSuccess) return true;
    (void)gpuGetLastError();
    return false;
}

void OnAnotherThread(const std::function<void()> &body) {
    std::thread(body).join();
}

void DeviceTest::SetUp() {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    RequireDevice();
}

void DeviceTest::TearDown() {
    (void)gpuGetLastError();
    EXPECT_GPU(gpuSetDevice(0));
}

Stream::Stream(unsigned flags) {
    EXPECT_GPU(gpuStreamCreateWithFlags(&stream_, flags));
}
Stream::~Stream() {
    EXPECT_GPU(gpuStreamDestroy(stream_));
}

bool WaitsFor(Gate &gate, const std::function<void()> &call) {
    std::atomic<bool> started{false};
    std::atomic<bool> returned{false};
    std::thread caller([&] {
        started = true;
        call();
        returned = true;
    });
    while (!started) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    bool waited = !returned;
    gate.Open();
    caller.join();
    return waited;
}

DeviceBuffer::DeviceBuffer(size_t size) : size_(size) {
    EXPECT_GPU(gpuMalloc(&data_, size));
}
DeviceBuffer::~DeviceBuffer() {
    EXPECT_GPU(gpuFree(data_));
}

gpuError_t DeviceBuffer::Upload(const void *from, gpuStream_t stream) const {
    return gpuMemcpyAsync(data_, from, size_, gpuMemcpyHostToDevice, stream);
}

size_t DeviceBuffer::Count(int value, gpuStream_t stream) const {
    std::vector<unsigned char> bytes(size_);
    EXPECT_GPU(gpuMemcpyAsync(bytes.data(), data_, size_, gpuMemcpyDeviceToHost, stream));
    EXPECT_GPU(gpuStreamSynchronize(stream));
    return static_cast<size_t>(std::ranges::count(bytes, value));
}

Capture::Capture(gpuStream_t stream, gpuStreamCaptureMode mode)
    : stream_(stream), capturing_(gpuStreamBeginCapture(stream, mode) == gpuSuccess) {
    EXPECT_TRUE(capturing_);
}

Capture::~Capture() {
    if (capturing_) End();
    if (exec_) (void)gpuGraphExecDestroy(exec_);
    if (graph_) (void)gpuGraphDestroy(graph_);
}

bool Capture::End() {
    capturing_ = false;
    if (gpuStreamEndCapture(stream_, &graph_) == gpuSuccess) return true;
    (void)gpuGetLastError();
    graph_ = nullptr;
    return false;
}

void Capture::Replay() {
    ASSERT_GPU(exec_ ? gpuSuccess : gpuGraphInstantiate(&exec_, graph_));
    ASSERT_GPU(gpuGraphLaunch(exec_, stream_));
}
