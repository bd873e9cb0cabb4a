// A program that loads the shared library as a plugin, and closes it while threads and streams still refer to it.
#include <dlfcn.h>
#include <pinmem/status.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <future>
#include <thread>

#include "tests/gpu/devices.h"

namespace {

constexpr size_t kSize = 64 * kKiB;
constexpr const char *kLibrary = "./libpinmem.so.0";

class Plugin {
 public:
    // Bazel puts it in the current folder. Elsewhere it is on the library path.
    Plugin() : handle_(dlopen(access(kLibrary, R_OK) == 0 ? kLibrary : kLibrary + 2, RTLD_NOW)) {
        if (!handle_) throw std::runtime_error(dlerror());
    }
    Plugin(const Plugin &) = delete;
    Plugin &operator=(const Plugin &) = delete;
    ~Plugin() { EXPECT_EQ(dlclose(handle_), 0); }

    template <class... Arguments>
    pinmem_status operator()(const char *name, Arguments... arguments) const {
        return reinterpret_cast<pinmem_status (*)(Arguments...)>(dlsym(handle_, name))(arguments...);
    }

    // Sends a block of ones to the device, and frees it behind the copy.
    void Send(const DeviceBuffer &device, gpuStream_t stream) const {
        void *block = nullptr;
        ASSERT_EQ((*this)("pinmem_malloc", &block, kSize), PINMEM_OK);
        ASSERT_GPU(device.Upload(std::memset(block, 1, kSize), stream));
        ASSERT_EQ((*this)("pinmem_free_async", block, stream), PINMEM_OK);
    }

 private:
    void *handle_;
};

using Dlclose = DeviceTest;

TEST_F(Dlclose, APendingCopyFinishesAndTheLibraryLoadsAgain) {
    Stream stream;
    for (int round = 0; round < 3; round++) {
        DeviceBuffer device(kSize);
        Plugin().Send(device, stream);
        EXPECT_EQ(device.Count(1, stream), kSize);
    }
    EXPECT_EQ(Plugin()("pinmem_shutdown"), PINMEM_OK);
}

TEST_F(Dlclose, AThreadThatUsedTheLibraryMayEndAndTheProcessForkAfterwards) {
    Stream stream;
    DeviceBuffer device(kSize);
    std::promise<void> closed;
    std::promise<void> released;
    std::thread user([&] {
        Plugin().Send(device, stream);
        closed.set_value();
        released.get_future().wait();
    });
    closed.get_future().wait();
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    released.set_value();
    user.join();
    EXPECT_EQ(device.Count(1, stream), kSize);
}

}  // namespace
