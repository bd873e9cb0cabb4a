// What the pool's tests share. They use only the public interface, and fit in an 8 MiB lock limit on every backend.
#pragma once

#include <pinmem/pinmem.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>

#include "tests/support/status.h"

constexpr size_t KiB = 1024, MiB = 1024 * KiB, GiB = 1024 * MiB;

#ifdef PINMEM_BACKEND_HOST
constexpr bool kGpu = false;
#else
constexpr bool kGpu = true;
#endif

inline size_t PageSize() {
    return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

inline uintptr_t Address(const void *pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
}

inline pinmem_stats Stats(pinmem_pool *pool = nullptr) {
    pinmem_stats stats{};
    EXPECT_OK(pinmem_pool_stats(pool, &stats));
    return stats;
}

inline char *Malloc(size_t size, pinmem_pool *pool = nullptr) {
    void *block = nullptr;
    EXPECT_OK(pinmem_pool_malloc(pool, &block, size));
    return static_cast<char *>(block);
}

// A pool that must be empty when it goes.
class Pool {
 public:
    explicit Pool(size_t limit = 0, size_t reserve = 0, unsigned flags = 0, const char *name = "test") {
        const pinmem_pool_options options = {name, limit, reserve, flags, 0};
        EXPECT_OK(pinmem_pool_create(&options, &pool_));
    }
    Pool(const Pool &) = delete;
    Pool &operator=(const Pool &) = delete;
    ~Pool() { EXPECT_OK(pinmem_pool_destroy(pool_)); }
    operator pinmem_pool *() const { return pool_; }

 private:
    pinmem_pool *pool_ = nullptr;
};

// Every test must leave nothing live, and starts with nothing pinned.
class PoolTest : public testing::Test {
 protected:
    void TearDown() override { EXPECT_OK(pinmem_shutdown()); }
};

// The library reads its settings once, so `body` runs in a new copy of this program.
void InNewProcess(const std::function<void()> &body);

// Runs `body` in a forked child, which must not fail or hang.
void InForkedChild(const std::function<void()> &body);

// A flag that forked children share with their parent.
bool *SharedFlag();

// A figure in kB from /proc/self/status, in bytes.
size_t ProcessStatus(const std::string &key);

// Whether mlock really locks: the sanitizers replace it with a call that does nothing.
bool MlockWorks();
