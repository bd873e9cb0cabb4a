// Thrust's thread-safe pool, with its default options. It is compiled once for each version.
#include <thrust/mr/disjoint_sync_pool.h>
#include <thrust/mr/new.h>

#include "bench/pool/allocators.h"

namespace {

struct Upstream final : thrust::mr::memory_resource<> {
    explicit Upstream(Peer &peer) : memory(peer) {}
    void *do_allocate(size_t size, size_t alignment) override { return memory.Take(size, alignment); }
    void do_deallocate(void *data, size_t size, size_t) override { memory.Give(data, size); }
    Peer &memory;
};

class ThrustPeer final : public Peer {
 public:
    void Allocate(Block &block, size_t size) override { block = {pool_.do_allocate(size), size}; }
    void Free(const Block &block) override {
        if (block.data) pool_.do_deallocate(block.data, block.context);
    }

 private:
    Upstream upstream_{*this};
    thrust::mr::new_delete_resource records_;
    thrust::mr::disjoint_synchronized_pool_resource<Upstream, thrust::mr::new_delete_resource> pool_{&upstream_,
                                                                                                     &records_};
};

}  // namespace

std::unique_ptr<Peer> MAKE_THRUST() {
    return std::make_unique<ThrustPeer>();
}
