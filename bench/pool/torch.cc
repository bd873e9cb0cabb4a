// PyTorch's caching host allocator, on whatever memory and events it is given.
#include <ATen/core/CachingHostAllocator.h>

#include "bench/pool/allocators.h"

namespace {

// PyTorch's CUDA allocator pools its events too, under a mutex.
using Event = std::unique_ptr<void, std::function<void(void *)>>;

class Allocator final : public at::CachingHostAllocatorImpl<c10::Stream, Event> {
 public:
    Allocator(Peer &memory, Events events) : memory_(memory), runtime_(events) {}
    ~Allocator() override {
        empty_cache();
        for (void *event : spare_) runtime_.destroy(event);
    }

 private:
    void allocate_host_memory(size_t size, void **data) override { *data = memory_.Take(size, 64); }
    void free_block(at::HostBlock<c10::Stream> *block) override { memory_.Give(block->ptr_, block->size_); }
    bool query_event(Event &event) override { return runtime_.done(event.get()); }

    void record_stream(std::optional<std::vector<Event>> &events, c10::Stream stream) override {
        void *event = nullptr;
        if (const std::lock_guard lock(mutex_); !spare_.empty()) {
            event = spare_.back();
            spare_.pop_back();
        }
        if (!event) event = runtime_.create();
        runtime_.record(event, stream.id());
        if (!events) events.emplace();
        events->emplace_back(event, [this](void *finished) {
            const std::lock_guard lock(mutex_);
            spare_.push_back(finished);
        });
    }

    Peer &memory_;
    Events runtime_;
    std::mutex mutex_;
    std::vector<void *> spare_;
};

class TorchPeer final : public Torch {
 public:
    explicit TorchPeer(Events events) : allocator_(*this, events) {}

    void Allocate(Block &block, size_t size) override {
        const auto [data, context] = allocator_.allocate(size);
        block = {data, reinterpret_cast<uintptr_t>(context)};
    }
    void Free(const Block &block) override { allocator_.free(reinterpret_cast<void *>(block.context)); }
    void RecordStream(const Block &block, size_t stream) override {
        const c10::Stream named(c10::Stream::UNSAFE, c10::Device(c10::kCUDA, 0), static_cast<c10::StreamId>(stream));
        allocator_.record_event(block.data, reinterpret_cast<void *>(block.context), named);
    }

 private:
    Allocator allocator_;
};

}  // namespace

std::unique_ptr<Torch> MakeTorch(Events events) {
    return std::make_unique<TorchPeer>(events);
}
