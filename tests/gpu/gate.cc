// A gate is a host callback that does not return until it is opened.
#include <chrono>
#include <cstdlib>
#include <future>

#include "tests/gpu/devices.h"

namespace {

// Streams that share a hardware queue would wait behind each other's gates, so ask for more queues than a test uses.
__attribute__((constructor)) void WidenQueues() {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    setenv("GPU_MAX_HW_QUEUES", "16", 0);
}

void Block(gpuStream_t /*stream*/, gpuError_t /*status*/, void *argument) {
    std::unique_ptr<std::future<void>> opened(static_cast<std::future<void> *>(argument));
    // The system clock, because ThreadSanitizer in clang 14 cannot follow a wait on the steady one.
    EXPECT_EQ(opened->wait_until(std::chrono::system_clock::now() + std::chrono::seconds(20)),
              std::future_status::ready)
        << "deadlock: a call waited for a stream behind a closed gate";
}

}  // namespace

Gate::Gate(gpuStream_t stream) {
    auto opened = std::make_shared<std::promise<void>>();
    EXPECT_GPU(gpuStreamAddCallback(stream, Block, new std::future<void>(opened->get_future()), 0));
    open_ = [opened] { opened->set_value(); };
}
