// pinmem beside graph capture, in each mode, on the capturing thread and on another.
#include <cstring>
#include <tuple>

#include "tests/gpu/pools.h"

namespace {

class Capturing : public DevicePoolTest, public testing::WithParamInterface<std::tuple<gpuStreamCaptureMode, bool>> {
 protected:
    // Runs the body on the thread that the parameter names, whose capture mode and last error must come through.
    static void Act(const std::function<void()> &body) {
        auto checked = [&] {
            body();
            EXPECT_GPU(gpuGetLastError());
            gpuStreamCaptureMode mode = gpuStreamCaptureModeGlobal;
            EXPECT_GPU(gpuThreadExchangeStreamCaptureMode(&mode));
            EXPECT_EQ(mode, gpuStreamCaptureModeGlobal);
        };
        std::get<bool>(GetParam()) ? OnAnotherThread(checked) : checked();
    }

    const gpuStreamCaptureMode mode_ = std::get<gpuStreamCaptureMode>(GetParam());
};

std::string NameOf(const testing::TestParamInfo<Capturing::ParamType> &info) {
    const auto [mode, elsewhere] = info.param;
    const char *name = mode == gpuStreamCaptureModeGlobal    ? "Global"
                       : mode == gpuStreamCaptureModeRelaxed ? "Relaxed"
                                                             : "ThreadLocal";
    return std::string(name) + (elsewhere ? "OnAnotherThread" : "OnThisThread");
}

INSTANTIATE_TEST_SUITE_P(Modes, Capturing,
                         testing::Combine(testing::Values(gpuStreamCaptureModeGlobal, gpuStreamCaptureModeThreadLocal,
                                                          gpuStreamCaptureModeRelaxed),
                                          testing::Bool()),
                         NameOf);

TEST_P(Capturing, GrowingAndPinningLeaveTheCaptureWhole) {
    pinmem_pool *pools[] = {NewPool(), NewPool(PINMEM_MAP_AND_REGISTER)};
    Pages own(kSize);
    Stream stream;
    Capture capture(stream, mode_);
    Act([&] {
        for (pinmem_pool *pool : pools) {
            char *block = Malloc(kSize, pool);
            void *device_ptr = nullptr;
            EXPECT_OK(pinmem_device_pointer(block, &device_ptr));
            EXPECT_OK(pinmem_free_now(block));
        }
        EXPECT_OK(pinmem_pin(own, kSize));
    });
    EXPECT_TRUE(capture.End());
    EXPECT_OK(pinmem_unpin(own, kSize));
}

TEST_P(Capturing, FreeingAndPollingOnOtherStreamsLeaveTheCaptureWhole) {
    pinmem_pool *pool = FixedPool();
    char *finished = Malloc(kSize, pool);
    char *held = Malloc(kSize, pool);
    char *recorded = Malloc(kSize, pool);
    Stream fast;
    Stream slow;
    Stream stream;
    ASSERT_OK(pinmem_free_async(finished, fast));
    ASSERT_GPU(gpuStreamSynchronize(fast));
    Gate gate(slow);
    Capture capture(stream, mode_);
    Act([&] {
        EXPECT_OK(pinmem_free_async(held, slow));
        EXPECT_OK(pinmem_record_stream(recorded, slow));
        EXPECT_OK(pinmem_free_now(recorded));
        EXPECT_TRUE(IsHandedOut(pool, finished, kSize));
        EXPECT_FALSE(IsHandedOut(pool, held, kSize));
        EXPECT_FALSE(IsHandedOut(pool, recorded, kSize));
    });
    EXPECT_TRUE(capture.End());
}

TEST_P(Capturing, PollingAFreeFromBeforeItsStreamsCaptureLeavesTheCaptureWhole) {
    pinmem_pool *pool = FixedPool();
    char *block = Malloc(kSize, pool);
    Stream stream;
    ASSERT_OK(pinmem_free_async(block, stream));
    ASSERT_GPU(gpuStreamSynchronize(stream));
    Capture capture(stream, mode_);
    Act([&] { IsHandedOut(pool, block, kSize); });  // HIP cannot tell until the capture ends
    EXPECT_TRUE(capture.End());
    EXPECT_TRUE(IsHandedOut(pool, block, kSize));
}

// CUDA can tell that such a free is done, and HIP cannot.
TEST_P(Capturing, ShutdownDoesNotHangOnAFreeFromBeforeItsStreamsCapture) {
    Stream stream;
    ASSERT_OK(pinmem_free_async(Malloc(kSize), stream));
    ASSERT_GPU(gpuStreamSynchronize(stream));
    const pinmem_status expected = HipRelease() ? PINMEM_ERR_CAPTURE : PINMEM_OK;
    Capture capture(stream, mode_);
    Act([&] { EXPECT_FAILS(pinmem_shutdown(), expected, ""); });
    EXPECT_TRUE(capture.End());
}

TEST_P(Capturing, AFreeOnTheCapturingStreamIsRefusedSoThatEveryReplayFindsTheBlock) {
    pinmem_pool *pool = FixedPool();
    char *block = Malloc(kSize, pool);
    Stream stream;
    DeviceBuffer device(kSize);
    Capture capture(stream, mode_);
    ASSERT_GPU(device.Upload(block, stream));
    Act([&] { EXPECT_FAILS(pinmem_free_async(block, stream), PINMEM_ERR_CAPTURE, "captur"); });
    ASSERT_TRUE(capture.End());
    for (int value : {1, 2}) {
        std::memset(block, value, kSize);
        EXPECT_FALSE(IsHandedOut(pool, block, kSize));
        capture.Replay();
        EXPECT_EQ(device.Count(value, stream), kSize);
    }
    EXPECT_OK(pinmem_free_async(block, stream));
}

TEST_P(Capturing, EveryFreeThatWouldFollowACapturingStreamIsRefusedAndKeepsTheRecords) {
    pinmem_pool *pool = FixedPool();
    char *block = Malloc(kSize, pool);
    Stream before;
    Stream stream;
    Stream other;
    ASSERT_OK(pinmem_record_stream(block, before));
    ASSERT_OK(pinmem_record_stream(block, stream));
    Capture capture(stream, mode_);
    Act([&] {
        EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_CAPTURE, "captur");
        EXPECT_FAILS(pinmem_free_now(block), PINMEM_ERR_CAPTURE, "captur");
        EXPECT_FAILS(pinmem_free_async(block, other), PINMEM_ERR_CAPTURE, "captur");
    });
    EXPECT_TRUE(capture.End());
    EXPECT_EQ(Stats(pool).live_blocks, 1U);
    EXPECT_EQ(Stats(pool).pending_bytes, 0U);
    Gate gate(before);
    EXPECT_OK(pinmem_free_now(block));
    EXPECT_FALSE(IsHandedOut(pool, block, kSize));
}

TEST_P(Capturing, FreesThatWouldWaitForABlockingStreamAreRefusedAndLeaveItsCaptureWhole) {
    char *block = Malloc(kSize);
    Stream stream(gpuStreamDefault);
    Capture capture(stream, mode_);
    Act([&] {
        EXPECT_FAILS(pinmem_free_async(block, nullptr), PINMEM_ERR_CAPTURE, "captur");
        EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_CAPTURE, "captur");
    });
    EXPECT_TRUE(capture.End());
    EXPECT_OK(pinmem_free(block));
}

// No runtime tells of such a capture except by ending it, which is why pinmem_free is not for use then.
TEST_P(Capturing, TheWaitingFreeKeepsTheBlockWhenANonBlockingStreamCaptures) {
    char *block = Malloc(kSize);
    Stream stream;
    Capture capture(stream, mode_);
    Act([&] { EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_CAPTURE, "captur"); });
    capture.End();
    EXPECT_OK(pinmem_free(block));
}

}  // namespace
