// Pools for tests that use a device, real or simulated.
#pragma once

#include <vector>

#include "tests/gpu/devices.h"
#include "tests/pool/fixture.h"

// A block of a slab, a block of the heap, and one that fills a FixedPool.
constexpr size_t kFixedBytes = 256 * kKiB;
constexpr size_t kBlockSizes[] = {1000, 20 * kKiB, kFixedBytes};

// The byte with which IsHandedOut fills what it is given.
constexpr int kScribble = 0xEE;

// After the test it destroys the test's pools and shuts pinmem down. A simulated runtime must then hold nothing.
class DevicePoolTest : public DeviceTest {
 protected:
    void TearDown() override;

    pinmem_pool *NewPool(unsigned flags = 0, size_t limit = 0, size_t reserve = 0);

    // It never grows, so using it makes no vendor call that a closed gate could hold up.
    pinmem_pool *FixedPool(size_t bytes = kFixedBytes) { return NewPool(0, bytes, bytes); }

    pinmem_status Destroy(pinmem_pool *pool);

 private:
    std::vector<pinmem_pool *> pools_;
};

// A block with every byte set.
char *Filled(size_t size, int value, pinmem_pool *pool = nullptr);

// Takes blocks of this size up to the pool's limit, scribbles on them and frees them. Says whether one overlapped the
// given block, which the caller has freed.
bool IsHandedOut(pinmem_pool *pool, const char *block, size_t size);

// Ordinary memory on a page boundary.
class Pages {
 public:
    explicit Pages(size_t size);
    Pages(const Pages &) = delete;
    Pages &operator=(const Pages &) = delete;
    ~Pages();
    operator char *() const { return start_; }

 private:
    char *start_;
    size_t size_;
};
