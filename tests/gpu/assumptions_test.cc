// What the backends and the simulator take for granted. On a GPU this checks the vendor; on the simulator, the
// simulator.
#include <pinmem/backends/memory.h>
#include <pinmem/backends/streams.h>

#include <cstdlib>
#include <cstring>

#include "tests/gpu/devices.h"

namespace {

class Runtime : public DeviceTest {
 protected:
    void SetUp() override {
        DeviceTest::SetUp();
        ASSERT_GPU(gpuHostAlloc(&pinned_, kSize, 0));
        ASSERT_GPU(gpuEventCreateWithFlags(&event_, gpuEventDisableTiming));
    }

    void TearDown() override {
        EXPECT_GPU(gpuEventDestroy(event_));
        EXPECT_GPU(gpuFreeHost(pinned_));
        DeviceTest::TearDown();
    }

    void *pinned_ = nullptr;
    gpuEvent_t event_ = nullptr;
    std::unique_ptr<char, decltype(&std::free)> pages_{static_cast<char *>(std::aligned_alloc(kSize, 2 * kSize)),
                                                       std::free};
};

TEST_F(Runtime, ACopyReadsPinnedMemoryWhenItRunsAndNotWhenItIsQueued) {
    Stream stream;
    DeviceBuffer device(kSize);
    Gate gate(stream);
    std::memset(pinned_, 1, kSize);
    ASSERT_GPU(device.Upload(pinned_, stream));
    std::memset(pinned_, 2, kSize);
    gate.Open();
    EXPECT_EQ(device.Count(2, stream), kSize);
}

TEST_F(Runtime, FreeAndUnregisterWaitForPendingWork) {
    Stream stream;
    void *other = nullptr;
    ASSERT_GPU(gpuHostAlloc(&other, 4 * kMiB, 0));
    ASSERT_GPU(gpuHostRegister(pages_.get(), kSize, gpuHostRegisterDefault));
    Gate first(stream);
    EXPECT_TRUE(WaitsFor(first, [&] { EXPECT_GPU(gpuFreeHost(other)); }));
    Gate second(stream);
    EXPECT_TRUE(WaitsFor(second, [&] { EXPECT_GPU(gpuHostUnregister(pages_.get())); }));
}

TEST_F(Runtime, ACopyCannotSpanTwoRegistrationsNorRunOutOfOne) {
    DeviceBuffer device(kSize);
    ASSERT_GPU(gpuHostRegister(pages_.get(), kSize, gpuHostRegisterDefault));
    EXPECT_EQ(device.Upload(pages_.get() + 64, nullptr), gpuErrorInvalidValue);
    ASSERT_GPU(gpuHostRegister(pages_.get() + kSize, kSize, gpuHostRegisterDefault));
    EXPECT_EQ(device.Upload(pages_.get() + 64, nullptr), gpuErrorInvalidValue);
    EXPECT_GPU(device.Upload(pages_.get() + kSize, nullptr));
    EXPECT_GPU(gpuHostUnregister(pages_.get()));
    EXPECT_GPU(gpuHostUnregister(pages_.get() + kSize));
}

TEST_F(Runtime, AnInteriorFreeAndTheWrongReleaseCallFail) {
    EXPECT_EQ(gpuFreeHost(static_cast<char *>(pinned_) + 512), gpuErrorInvalidValue);
    EXPECT_EQ(gpuHostUnregister(pages_.get()), gpuErrorHostMemoryNotRegistered);
    ASSERT_GPU(gpuHostRegister(pages_.get(), kSize, gpuHostRegisterDefault));
    EXPECT_NE(gpuFreeHost(pages_.get()), gpuSuccess);
    EXPECT_GPU(gpuHostUnregister(pages_.get()));
    EXPECT_TRUE(IsPinned(pinned_));
}

TEST_F(Runtime, RegistrationsMayBeUnalignedAndShareAPage) {
    char *start = pages_.get() + 3;
    EXPECT_EQ(gpuHostRegister(start, 0, gpuHostRegisterDefault), gpuErrorInvalidValue);
    ASSERT_GPU(gpuHostRegister(start, 100, gpuHostRegisterDefault));
    ASSERT_GPU(gpuHostRegister(start + 100, 100, gpuHostRegisterDefault));
    if (HipRelease() == 0) {
        EXPECT_EQ(gpuHostRegister(start + 50, 100, gpuHostRegisterDefault), gpuErrorHostMemoryAlreadyRegistered);
    }
    EXPECT_GPU(gpuHostUnregister(start));
    EXPECT_TRUE(IsPinned(start + 150));
    EXPECT_GPU(gpuHostUnregister(start + 100));
}

TEST_F(Runtime, TheLastErrorBelongsToTheThreadAndReadingClearsIt) {
    EXPECT_EQ(gpuSetDevice(1000), gpuErrorInvalidDevice);
    OnAnotherThread([] { EXPECT_GPU(gpuGetLastError()); });
    EXPECT_EQ(gpuPeekAtLastError(), gpuErrorInvalidDevice);
    EXPECT_EQ(gpuGetLastError(), gpuErrorInvalidDevice);
    EXPECT_GPU(gpuGetLastError());
}

TEST_F(Runtime, SuccessAndNotReadyLeaveTheLastErrorAloneExceptBeforeHip7) {
    const bool keeps = KeepsLastError();
    Stream stream;
    Gate gate(stream);
    EXPECT_EQ(gpuSetDevice(1000), gpuErrorInvalidDevice);
    EXPECT_GPU(gpuEventRecord(event_, stream));
    EXPECT_EQ(gpuEventQuery(event_), gpuErrorNotReady);
    EXPECT_EQ(gpuGetLastError(), keeps ? gpuErrorInvalidDevice : gpuErrorNotReady);
}

TEST_F(Runtime, AnEventIsCompleteUntilRecordedAndThenFollowsItsStreamAlone) {
    EXPECT_GPU(gpuEventQuery(event_));
    Stream slow;
    Stream fast;
    Gate gate(slow);
    ASSERT_GPU(gpuEventRecord(event_, fast));
    EXPECT_GPU(gpuEventSynchronize(event_));
    ASSERT_GPU(gpuEventRecord(event_, slow));
    EXPECT_EQ(gpuEventQuery(event_), gpuErrorNotReady);
    ASSERT_GPU(gpuStreamWaitEvent(fast, event_, 0));
    EXPECT_TRUE(WaitsFor(gate, [&] { EXPECT_GPU(gpuStreamSynchronize(fast)); }));
    EXPECT_GPU(gpuEventQuery(event_));
}

TEST_F(Runtime, AnEventIsRecordedOnlyOnItsOwnDevice) {
    SKIP_WITH_ONE_DEVICE();
    ASSERT_GPU(gpuSetDevice(1));
    Stream stream;
    EXPECT_EQ(gpuEventRecord(event_, stream), gpuErrorInvalidHandle);
    OnAnotherThread([] {
        int device = -1;
        EXPECT_GPU(gpuGetDevice(&device));
        EXPECT_EQ(device, 0);
    });
}

TEST_F(Runtime, TheLegacyStreamWaitsForBlockingStreamsAndEachThreadHasItsOwnStream) {
    Gate gate(gpuStreamPerThread);
    OnAnotherThread([] { EXPECT_GPU(gpuStreamSynchronize(gpuStreamPerThread)); });
    ASSERT_GPU(gpuEventRecord(event_, nullptr));
    EXPECT_EQ(gpuEventQuery(event_), gpuErrorNotReady);
    gate.Open();
    EXPECT_GPU(gpuEventSynchronize(event_));
}

// Whether the thread can pin during a capture, when it is in this mode.
bool CanPin(gpuStreamCaptureMode mode) {
    void *ptr = nullptr;
    EXPECT_GPU(gpuThreadExchangeStreamCaptureMode(&mode));
    bool pinned = gpuHostAlloc(&ptr, kSize, 0) == gpuSuccess && gpuFreeHost(ptr) == gpuSuccess;
    EXPECT_GPU(gpuThreadExchangeStreamCaptureMode(&mode));
    return pinned;
}

TEST_F(Runtime, PinningBreaksACaptureUnlessTheModesAllowIt) {
    constexpr auto kGlobal = gpuStreamCaptureModeGlobal;
    constexpr auto kLocal = gpuStreamCaptureModeThreadLocal;
    constexpr auto kRelaxed = gpuStreamCaptureModeRelaxed;
    const struct {
        gpuStreamCaptureMode capture, caller;
        bool same_thread, allowed;
    } cases[] = {{kGlobal, kGlobal, false, false}, {kGlobal, kLocal, false, true},  {kGlobal, kRelaxed, false, true},
                 {kLocal, kGlobal, false, true},   {kLocal, kLocal, true, false},   {kGlobal, kRelaxed, true, true},
                 {kRelaxed, kGlobal, true, true},  {kRelaxed, kGlobal, false, true}};
    const bool refusal_is_harmless = HipRelease() == 5;
    for (const auto &row : cases) {
        SCOPED_TRACE(&row - cases);
        Stream stream;
        Capture capture(stream, row.capture);
        auto pin = [&] { EXPECT_EQ(CanPin(row.caller), row.allowed); };
        row.same_thread ? pin() : OnAnotherThread(pin);
        EXPECT_EQ(capture.End(), row.allowed || refusal_is_harmless);
    }
}

TEST_F(Runtime, AskingWhetherAStreamCapturesIsHarmless) {
    Stream stream(gpuStreamDefault);
    Capture capture(stream, gpuStreamCaptureModeGlobal);
    gpuStreamCaptureStatus status = gpuStreamCaptureStatusNone;
    EXPECT_GPU(gpuStreamIsCapturing(stream, &status));
    EXPECT_EQ(status, gpuStreamCaptureStatusActive);
    EXPECT_EQ(gpuStreamIsCapturing(nullptr, &status), gpuErrorStreamCaptureImplicit);
    EXPECT_TRUE(capture.End());
}

TEST_F(Runtime, ACapturedEventCannotBeQueriedNorItsDeviceWaitedFor) {
    if (HipRelease() == 5) GTEST_SKIP() << "HIP 5 does not check";
    Stream stream;
    Capture queried(stream, gpuStreamCaptureModeRelaxed);
    ASSERT_GPU(gpuEventRecord(event_, stream));
    EXPECT_EQ(gpuEventQuery(event_), gpuErrorCapturedEvent);
    EXPECT_FALSE(queried.End());
    Capture waited(stream, gpuStreamCaptureModeRelaxed);
    EXPECT_EQ(gpuDeviceSynchronize(), gpuErrorStreamCaptureUnsupported);
    EXPECT_FALSE(waited.End());
}

TEST_F(Runtime, AnEventFromBeforeItsStreamsCaptureCanBeQueriedExceptFromHip6) {
    const bool allowed = HipRelease() < 6;
    Stream stream;
    ASSERT_GPU(gpuEventRecord(event_, stream));
    ASSERT_GPU(gpuStreamSynchronize(stream));
    Capture capture(stream, gpuStreamCaptureModeRelaxed);
    EXPECT_EQ(gpuEventQuery(event_), allowed ? gpuSuccess : gpuErrorCapturedEvent);
    EXPECT_EQ(capture.End(), allowed);
}

TEST_F(Runtime, AnEventOutlivesItsStreamAndHipTellsThatTheStreamIsGone) {
    gpuStream_t stream = nullptr;
    ASSERT_GPU(gpuStreamCreateWithFlags(&stream, gpuStreamNonBlocking));
    ASSERT_GPU(gpuEventRecord(event_, stream));
    ASSERT_GPU(gpuStreamSynchronize(stream));
    ASSERT_GPU(gpuStreamDestroy(stream));
    EXPECT_GPU(gpuEventQuery(event_));
#ifdef PINMEM_BACKENDS_HIP_MEMORY_H
    EXPECT_EQ(hipGetStreamDeviceId(stream), -1);
#endif
}

TEST_F(Runtime, EachReplayReadsTheHostMemoryAgain) {
    Stream stream;
    DeviceBuffer device(kSize);
    Capture capture(stream, gpuStreamCaptureModeGlobal);
    ASSERT_GPU(device.Upload(pinned_, stream));
    ASSERT_TRUE(capture.End());
    for (int value : {1, 2}) {
        std::memset(pinned_, value, kSize);
        capture.Replay();
        EXPECT_EQ(device.Count(value, stream), kSize);
    }
}

bool InUse(int device) {
    bool in_use = true;
    return pinmem_vendor_device_in_use(device, &in_use) != 0 || in_use;
}

using FreshRuntime = DeviceTest;

TEST_F(FreshRuntime, AskingAboutDevicesUsesNone) {
    if (HipRelease() == 5) GTEST_SKIP() << "not every HIP 5 can tell";
    auto ask = [] {
        (void)pinmem_backend_prefers_registering();
        bool before = pinmem_backend_wait_devices() != 0 || InUse(0);
        DeviceBuffer device(kSize);
        return !before && gpuMemsetAsync(device.data(), 0, kSize, nullptr) == gpuSuccess && InUse(0);
    };
    EXPECT_EXIT(std::_Exit(ask() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(FreshRuntime, AResetDestroysPinnedMemory) {
    auto reset = [] {
        void *ptr = nullptr;
        return gpuHostAlloc(&ptr, kSize, 0) == gpuSuccess && gpuDeviceReset() == gpuSuccess && !IsPinned(ptr);
    };
    EXPECT_EXIT(std::_Exit(reset() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
