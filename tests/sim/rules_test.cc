// The simulator's controls, and the rules that it enforces where a real runtime would crash or say nothing.
// tests/gpu/assumptions_test.cc has the rules that a real runtime can be asked about.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/gpu/devices.h"
#include "tests/sim/sim.h"

namespace {

class Simulator : public DeviceTest {
 protected:
    void TearDown() override { sim::Restart(); }

    static char *Pinned(size_t size = kSize) {
        void *ptr = nullptr;
        EXPECT_GPU(gpuHostAlloc(&ptr, size, 0));
        return static_cast<char *>(ptr);
    }

    std::vector<char> own_ = std::vector<char>(kSize);
};

// The signal that ends a forked child which runs the body, or 0.
int SignalInChild(void (*body)(char *), char *argument) {
    pid_t child = fork();
    if (child == 0) {
        std::signal(SIGSEGV, SIG_DFL);  // and not a sanitizer's handler
        close(STDERR_FILENO);
        body(argument);
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

TEST_F(Simulator, WorkRunsOnlyOnceSomebodyAsksForIt) {
    char *pinned = Pinned();
    Stream stream;
    pinned[0] = 1;
    ASSERT_GPU(gpuMemsetAsync(pinned, 2, kSize, stream));
    sim::Stream *held = sim::Hold(stream);
    ASSERT_GPU(gpuMemsetAsync(pinned, 3, kSize, stream));
    EXPECT_EQ(pinned[0], 1);
    EXPECT_EQ(gpuStreamQuery(stream), gpuErrorNotReady);
    EXPECT_EQ(pinned[0], 2);
    std::thread waiter([&] { EXPECT_GPU(gpuStreamSynchronize(stream)); });
    while (sim::Waiters() == 0) std::this_thread::yield();
    sim::Release(held);
    waiter.join();
    EXPECT_EQ(pinned[0], 3);
}

TEST_F(Simulator, AFreeDoesNotWaitForOtherDevicesAndTheirCopyThenFails) {
    char *pinned = Pinned();
    ASSERT_GPU(gpuSetDevice(1));
    ASSERT_GPU(gpuMemsetAsync(pinned, 1, kSize, nullptr));
    ASSERT_GPU(gpuFreeHost(pinned));
    EXPECT_DEATH((void)gpuDeviceSynchronize(), "simulator: memory was released under a pending copy");
}

TEST_F(Simulator, WhatHipDoesNotDetectIsFatal) {
    if (HipRelease() == 0) GTEST_SKIP() << "CUDA detects these";
    ASSERT_GPU(gpuHostRegister(own_.data(), 100, gpuHostRegisterDefault));
    EXPECT_DEATH((void)gpuHostRegister(&own_[50], 100, gpuHostRegisterDefault), "simulator: registrations overlap");
    EXPECT_DEATH((void)gpuHostUnregister(&own_[50]), "simulator: an interior pointer");
    gpuStream_t stream = nullptr;
    ASSERT_GPU(gpuStreamCreateWithFlags(&stream, gpuStreamDefault));
    ASSERT_GPU(gpuStreamDestroy(stream));
    sim::SetHipVersion(sim::kHip62);
    EXPECT_EQ(gpuStreamQuery(stream), 709);
    sim::SetHipVersion(sim::kHip70);
    EXPECT_DEATH((void)gpuStreamQuery(stream), "simulator: a destroyed stream");
}

TEST_F(Simulator, MemoryComesDirtyHoweverLargeAndRegisteredMemoryHasAnotherDeviceAddress) {
    char *huge = Pinned(64 * kGiB);
    EXPECT_NE(huge[0], 0);
    EXPECT_NE(huge[64 * kGiB - 1], 0);
    void *device_ptr = nullptr;
    ASSERT_GPU(gpuHostRegister(own_.data(), kSize, gpuHostRegisterDefault));
    ASSERT_GPU(gpuHostGetDevicePointer(&device_ptr, &own_[7], 0));
    EXPECT_NE(device_ptr, &own_[7]);
    ASSERT_GPU(gpuMemcpy(device_ptr, huge, 1, gpuMemcpyDeviceToDevice));
    EXPECT_EQ(own_[7], huge[0]);
}

TEST_F(Simulator, AForkedChildHasNoPinnedPagesAndMayMakeNoCall) {
    char *pinned = Pinned();
    EXPECT_EQ(SignalInChild([](char *) {}, pinned), 0);
    EXPECT_EQ(SignalInChild([](char *page) { *static_cast<volatile char *>(page) = 1; }, pinned), SIGSEGV);
    EXPECT_EQ(SignalInChild([](char *page) { (void)gpuFreeHost(page); }, pinned), SIGABRT);
}

TEST_F(Simulator, FailuresLeaveOutputsUntouched) {
    const bool hip = HipRelease() != 0;
    void *ptr = this;
    int count = -1;
    sim::SetQuota(3 * kSize, 2 * kSize);
    EXPECT_EQ(gpuHostAlloc(&ptr, 3 * kSize, 0), gpuErrorOutOfMemory);
    Pinned(2 * kSize);
    Pinned(1);
    EXPECT_EQ(gpuHostRegister(own_.data(), kSize, 0), hip ? gpuErrorInvalidValue : gpuErrorOutOfMemory);
    sim::OnCall([](sim::Call call) { return call == sim::Call::kHostAlloc ? 999 : 0; });
    EXPECT_EQ(gpuHostAlloc(&ptr, 1, 0), 999);
    sim::SetCondition(sim::Condition::kNoDriver);
    EXPECT_EQ(gpuGetDeviceCount(&count), hip ? 100 : 35);
    sim::SetCondition(sim::Condition::kUnloading);
    EXPECT_EQ(gpuHostAlloc(&ptr, 1, 0), 4);
    EXPECT_EQ(ptr, this);
    EXPECT_EQ(count, -1);
    EXPECT_EQ(sim::Calls(sim::Call::kHostAlloc), 5U);
}

TEST_F(Simulator, UsageShowsLeaksAndTouchedDevicesUntilAReset) {
    EXPECT_EQ(sim::InUse().devices, 0U);
    ASSERT_GPU(gpuSetDevice(1));
    gpuEvent_t event = nullptr;
    ASSERT_GPU(gpuEventCreateWithFlags(&event, gpuEventDisableTiming));
    ASSERT_GPU(gpuMemcpyAsync(Pinned(), own_.data(), kSize, gpuMemcpyHostToDevice, nullptr));
    ASSERT_GPU(gpuHostRegister(own_.data(), 100, gpuHostRegisterDefault));
    auto summary = [](sim::Usage usage) {
        return std::vector<size_t>{usage.allocations, usage.registrations,   usage.pinned_bytes,
                                   usage.events,      usage.pageable_copies, usage.devices};
    };
    EXPECT_EQ(summary(sim::InUse()), (std::vector<size_t>{1, 1, kSize + 100, 1, 1, 2}));
    ASSERT_GPU(gpuDeviceReset());
    EXPECT_EQ(summary(sim::InUse()), (std::vector<size_t>{0, 0, 0, 0, 1, 0}));
    EXPECT_DEATH((void)gpuEventQuery(event), "simulator: an event was used that is destroyed");
}

TEST_F(Simulator, OnlyHipBefore7LosesTheLastErrorToASuccess) {
    const bool hip = HipRelease() != 0;
    for (sim::HipVersion version : {sim::kHip57, sim::kHip62, sim::kHip70}) {
        sim::SetHipVersion(version);
        EXPECT_EQ(gpuSetDevice(sim::kDevices), gpuErrorInvalidDevice);
        EXPECT_GPU(gpuSetDevice(0));
        EXPECT_EQ(gpuGetLastError(), hip && version < sim::kHip70 ? gpuSuccess : gpuErrorInvalidDevice);
    }
}

}  // namespace
