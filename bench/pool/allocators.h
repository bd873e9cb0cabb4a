// The allocators under test, in one shape.
#pragma once

#include <pinmem/pinmem.h>

#include <cstdint>
#include <memory>
#include <stdexcept>

constexpr size_t KiB = 1024, MiB = 1024 * KiB, GiB = 1024 * MiB;

inline void Check(pinmem_status status) {
    if (__builtin_expect(status != PINMEM_OK, false)) throw std::runtime_error(pinmem_last_error());
}

struct Block {
    void *data = nullptr;
    uintptr_t context = 0;  // whatever else its allocator needs to free it
};

// The default pool, which it leaves empty. Not a Peer, since a call into the shared library is indirect already.
struct Pinmem {
    ~Pinmem() { pinmem_pool_trim(nullptr, 0); }
    static void Allocate(Block &block, size_t size) { Check(pinmem_malloc(&block.data, size)); }
    static void Free(const Block &block) { Check(pinmem_free_now(block.data)); }
};

// A pooling peer takes address space that is never touched or locked. Once it is warm that makes no difference to its
// time, and it lets a wasteful peer run the large workloads.
class Peer {
 public:
    virtual ~Peer() = default;
    virtual void Allocate(Block &block, size_t size) = 0;
    virtual void Free(const Block &block) = 0;
    [[nodiscard]] size_t peak_bytes() const { return peak_; }

    void *Take(size_t size, size_t alignment);
    void Give(void *data, size_t size);

 private:
    size_t held_ = 0, peak_ = 0;
};

// What PyTorch's allocator needs of a runtime, for a block that is used on a stream.
struct Events {
    void *(*create)();
    void (*record)(void *event, size_t stream);
    bool (*done)(void *event);
    void (*destroy)(void *event);
};

class Torch : public Peer {
 public:
    virtual void RecordStream(const Block &block, size_t stream) = 0;
};

std::unique_ptr<Torch> MakeTorch(Events events = {});
std::unique_ptr<Peer> MakeThrust30();  // as in CUDA 13.0
std::unique_ptr<Peer> MakeThrust32();
std::unique_ptr<Peer> MakeDirect();
