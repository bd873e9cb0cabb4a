#include "bench/pool/allocators.h"

#include <pinmem/direct.h>
#include <sys/mman.h>

#include <algorithm>
#include <mutex>

namespace {

std::mutex counting;

struct Direct : Peer {
    void Allocate(Block &block, size_t size) override {
        const pinmem_status status = pinmem_direct_malloc(&block.data, size);
        if (status != PINMEM_OK) throw std::runtime_error(std::string("direct pinning: ") + pinmem_strerror(status));
    }
    void Free(const Block &block) override { pinmem_direct_free(block.data); }
};

constexpr size_t kMappedFrom = MiB;

}  // namespace

void *Peer::Take(size_t size, size_t alignment) {
    void *data = size < kMappedFrom
                     ? std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment)
                     : mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!data || data == MAP_FAILED) throw std::runtime_error("a peer ran out of address space");
    const std::lock_guard<std::mutex> lock(counting);
    peak_ = std::max(peak_, held_ += size);
    return data;
}

void Peer::Give(void *data, size_t size) {
    size < kMappedFrom ? std::free(data) : static_cast<void>(munmap(data, size));
    const std::lock_guard<std::mutex> lock(counting);
    held_ -= size;
}

std::unique_ptr<Peer> MakeDirect() {
    return std::make_unique<Direct>();
}
