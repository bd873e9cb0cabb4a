// A program that loads pinmem as a plugin, and closes it while threads and streams still refer to it.
#include <dlfcn.h>
#include <pinmem/status.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <future>
#include <thread>

#include "tests/gpu/devices.h"

namespace {

// The shared library stays loaded. A plugin with a copy of its own really goes.
constexpr const char *kShared = "./libpinmem.so.0";
constexpr const char *kCopy = "tests/gpu/libplugin.so";

class Plugin {
 public:
    // The path is Bazel's. Elsewhere the file is on the library path.
    explicit Plugin(const char *path)
        : handle_(dlopen(access(path, R_OK) == 0 ? path : std::strrchr(path, '/') + 1, RTLD_NOW)) {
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
    void *Send(const DeviceBuffer &device, gpuStream_t stream) const {
        void *block = nullptr;
        EXPECT_EQ((*this)("pinmem_malloc", &block, kSize), PINMEM_OK);
        EXPECT_GPU(device.Upload(std::memset(block, 1, kSize), stream));
        EXPECT_EQ((*this)("pinmem_free_async", block, stream), PINMEM_OK);
        return block;
    }

 private:
    void *handle_;
};

class Dlclose : public DeviceTest, public testing::WithParamInterface<const char *> {};

INSTANTIATE_TEST_SUITE_P(Library, Dlclose, testing::Values(kShared, kCopy),
                         [](const auto &library) { return library.param == kShared ? "Shared" : "Copy"; });

TEST_P(Dlclose, APendingCopyFinishesAndTheLibraryLoadsAgain) {
    Stream stream;
    for (int round = 0; round < 3; round++) {
        DeviceBuffer device(kSize);
        Plugin(GetParam()).Send(device, stream);
        EXPECT_EQ(device.Count(1, stream), kSize);
    }
    EXPECT_EQ(Plugin(GetParam())("pinmem_shutdown"), PINMEM_OK);
}

TEST_P(Dlclose, AThreadThatUsedTheLibraryMayEndAndTheProcessForkAfterwards) {
    Stream stream;
    DeviceBuffer device(kSize);
    std::promise<void> closed;
    std::promise<void> released;
    std::thread user([&] {
        Plugin(GetParam()).Send(device, stream);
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

using Unloading = DeviceTest;

TEST_F(Unloading, ACopyWaitsForItsPendingFreesAndReturnsItsMemory) {
    Stream stream;
    DeviceBuffer device(kSize);
    auto plugin = std::make_unique<Plugin>(kCopy);
    plugin->Send(device, stream);
    Gate gate(stream);
    void *block = plugin->Send(device, stream);
    EXPECT_TRUE(WaitsFor(gate, [&] { plugin.reset(); }));
    EXPECT_EQ(device.Count(1, stream), kSize);
    EXPECT_FALSE(IsPinned(block));
}

}  // namespace
