#include "tests/gpu/pools.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#ifdef PINMEM_SIMULATED
#include "tests/sim/sim.h"
#endif

void DevicePoolTest::TearDown() {
    while (!pools_.empty()) EXPECT_OK(Destroy(pools_.back()));
    EXPECT_OK(pinmem_shutdown());
    DeviceTest::TearDown();
#ifdef PINMEM_SIMULATED
    const sim::Usage left = sim::InUse();
    EXPECT_EQ(left.allocations, 0U);
    EXPECT_EQ(left.registrations, 0U);
    EXPECT_EQ(left.events, 0U);
    sim::Restart();
#endif
}

pinmem_pool *DevicePoolTest::NewPool(unsigned flags, size_t limit, size_t reserve) {
    pinmem_pool_options options{};
    options.flags = flags;
    options.limit_bytes = limit;
    options.reserve_bytes = reserve;
    pinmem_pool *pool = nullptr;
    if (pinmem_pool_create(&options, &pool) != PINMEM_OK) throw std::runtime_error(pinmem_last_error());
    return pools_.emplace_back(pool);
}

pinmem_status DevicePoolTest::Destroy(pinmem_pool *pool) {
    std::erase(pools_, pool);
    return pinmem_pool_destroy(pool);
}

char *Filled(size_t size, int value, pinmem_pool *pool) {
    return static_cast<char *>(std::memset(Malloc(size, pool), value, size));
}

bool IsHandedOut(pinmem_pool *pool, const char *block, size_t size) {
    std::vector<char *> taken;
    void *next = nullptr;
    pinmem_status status = PINMEM_OK;
    while ((status = pinmem_pool_malloc(pool, &next, size)) == PINMEM_OK) taken.push_back(static_cast<char *>(next));
    EXPECT_FAILS(status, PINMEM_ERR_LIMIT, "");
    bool overlapped = false;
    for (char *other : taken) {
        overlapped |= other < block + size && block < other + size;
        std::memset(other, kScribble, size);
        EXPECT_OK(pinmem_free_now(other));
    }
    return overlapped;
}

Pages::Pages(size_t size)
    : start_(static_cast<char *>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
      size_(size) {
    if (start_ == MAP_FAILED) throw std::bad_alloc();
}

Pages::~Pages() {
    munmap(start_, size_);
}
