// Pinned, registered and device ranges, and the copies between them. Nothing is locked, and pages come on first touch.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tests/sim/engine.h"

namespace sim {
namespace {

constexpr size_t kDirtyBytes = 128 << 10;  // at the start of a new range; its last page is dirty too
constexpr int kDirt = 0xA5;
constexpr uintptr_t kAlias = uintptr_t{1} << 60;  // marks the device's address for registered memory

uintptr_t Page() {
    return static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
}
char *PageDown(const char *address) {
    return reinterpret_cast<char *>(reinterpret_cast<uintptr_t>(address) & -Page());
}
char *PageUp(const char *address) {
    return PageDown(address + Page() - 1);
}
char *Unalias(const void *address) {
    return reinterpret_cast<char *>(reinterpret_cast<uintptr_t>(address) & ~kAlias);
}

bool IsMapped(const char *start, size_t size) {
    return msync(PageDown(start), static_cast<size_t>(start + size - PageDown(start)), MS_ASYNC) == 0;
}

// A child does not inherit the runtime's pinned memory, nor on HIP the pages that lie wholly in a registration.
void AdviseFork(const Range &range, int advice) {
    bool owned = range.kind != Range::kRegistered;
    char *start = owned ? PageDown(range.start) : PageUp(range.start);
    char *end = owned ? PageUp(range.start + range.size) : PageDown(range.start + range.size);
    if ((owned || kHip) && start < end) madvise(start, static_cast<size_t>(end - start), advice);
}

const Range *Around(const char *address) {
    auto next = engine.ranges.upper_bound(address);
    if (next == engine.ranges.begin()) return nullptr;
    const Range &range = std::prev(next)->second;
    return address < range.start + range.size ? &range : nullptr;
}

bool OverQuota(size_t size) {
    return size > engine.quota_each ||
           size > engine.quota_total - std::min(engine.quota_total, engine.usage.pinned_bytes);
}

void Count(const Range &range, int sign) {
    if (range.kind == Range::kDevice) return;
    (range.kind == Range::kAllocated ? engine.usage.allocations : engine.usage.registrations) +=
        static_cast<size_t>(sign);
    engine.usage.pinned_bytes += static_cast<size_t>(sign) * range.size;
}

void Add(Range::Kind kind, char *start, size_t size, unsigned flags) {
    const Range range{kind, start, size, flags, self.device, ++engine.serial};
    if (!engine.ranges.emplace(start, range).second) Violation("registered memory was unmapped");
    Count(range, 1);
    AdviseFork(range, MADV_DONTFORK);
}

void Remove(Range range) {
    engine.ranges.erase(range.start);
    Count(range, -1);
    if (range.kind == Range::kRegistered) {
        AdviseFork(range, MADV_DOFORK);
    } else {
        munmap(PageDown(range.start), static_cast<size_t>(range.start + range.size - PageDown(range.start)));
    }
}

// One end of a copy. Its serial is 0 in pageable memory.
struct End {
    char *address = nullptr;
    uint64_t serial = 0;

    [[nodiscard]] bool Find(const void *given, size_t size) {
        address = Unalias(given);
        const Range *range = Around(address);
        serial = range ? range->serial : 0;
        return !range || size <= static_cast<size_t>(range->start + range->size - address);
    }

    [[nodiscard]] char *Use() const {
        const Range *range = Around(address);
        if (serial && (!range || range->serial != serial)) Violation("memory was released under a pending copy");
        return address;
    }
};

}  // namespace

int Allocate(Range::Kind kind, void **ptr, size_t size, unsigned flags) {
    Lock lock(engine.mutex);
    Touch();
    if (int code = RefuseUnsafeCall()) return code;
    if (size == 0) {
        *ptr = nullptr;
        return kSuccess;
    }
    if (size > SIZE_MAX / 2 || (kind == Range::kAllocated && OverQuota(size))) return kOutOfMemory;
    size_t offset = !kHip && size < (1 << 20) ? 512 : 0;  // CUDA packs small allocations into shared pages
    void *pages =
        mmap(nullptr, offset + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return kOutOfMemory;
    char *start = static_cast<char *>(pages) + offset;
    size_t tail = std::min<size_t>(size, Page());
    std::memset(start, kDirt, std::min(size, kDirtyBytes));
    std::memset(start + size - tail, kDirt, tail);
    Add(kind, start, size, flags);
    *ptr = start;
    return kSuccess;
}

int Register(void *ptr, size_t size, unsigned flags) {
    Lock lock(engine.mutex);
    Touch();
    if (int code = RefuseUnsafeCall()) return code;
    char *start = static_cast<char *>(ptr);
    if (!ptr || size == 0 || size > SIZE_MAX / 2 || !IsMapped(start, size)) return kInvalidValue;
    auto next = engine.ranges.lower_bound(start);
    if (Around(start) || (next != engine.ranges.end() && next->first < start + size)) {
        if (kHip) Violation("registrations overlap, which HIP does not detect");
        return kAlreadyRegistered;
    }
    if (OverQuota(size)) return kHip ? kInvalidValue : kOutOfMemory;
    Add(Range::kRegistered, start, size, flags);
    return kSuccess;
}

int Unpin(Range::Kind kind, void *ptr) {
    Lock lock(engine.mutex);
    TouchOnCuda();
    if (int code = RefuseUnsafeCall()) return code;
    bool registered = kind == Range::kRegistered;
    if (!ptr) return registered ? kInvalidValue : kSuccess;
    const Range *found = Around(static_cast<char *>(ptr));
    if (!found || found->kind != kind) return registered ? kNotRegistered : kInvalidValue;
    if (found->start != ptr) {
        if (kHip && registered) Violation("an interior pointer was unregistered, which is fatal on HIP");
        return registered ? kNotRegistered : kInvalidValue;
    }
    const Range range = *found;
    if (!IsMapped(range.start, range.size)) Violation("pinned memory was unmapped");
    WaitForDevice(lock, range.device);  // and for no other
    found = Around(range.start);
    if (!found || found->serial != range.serial) Violation("two threads released the same memory");
    Remove(range);
    return kSuccess;
}

int HostQuery(void *ptr, void **device_ptr, unsigned *flags) {
    Lock lock(engine.mutex);
    TouchOnCuda();
    const Range *range = Around(static_cast<char *>(ptr));
    if (!range || range->kind == Range::kDevice) return kInvalidValue;
    const bool moved = !std::ranges::all_of(
        engine.devices, [](const Device &device) { return device.registered == Registered::kSameAddress; });
    uintptr_t alias = range->kind == Range::kRegistered && moved ? kAlias : 0;
    if (device_ptr) *device_ptr = reinterpret_cast<void *>(reinterpret_cast<uintptr_t>(ptr) | alias);
    if (flags) *flags = range->flags;
    return kSuccess;
}

int Copy(void *to, const void *from, size_t size, void *stream) {
    Stream *queue = nullptr;
    if (int code = FindStream(stream, &queue)) return code;
    Lock lock(engine.mutex);
    End target;
    End source;
    if (!target.Find(to, size) || !source.Find(from, size)) return kInvalidValue;
    if (size == 0) return kSuccess;
    int code = Enqueue(*queue, {[=] { std::memmove(target.Use(), source.Use(), size); }});
    if (code || (target.serial && source.serial)) return code;
    engine.usage.pageable_copies++;  // the caller may reuse pageable memory at once, so it has to wait
    if (queue->capture == Capture::kNone) Wait(lock, *queue, queue->queued);
    return kSuccess;
}

int Fill(void *to, int value, size_t size, void *stream) {
    Stream *queue = nullptr;
    if (int code = FindStream(stream, &queue)) return code;
    Lock lock(engine.mutex);
    End target;
    if (!target.Find(to, size) || !target.serial) return kInvalidValue;
    return Enqueue(*queue, {[=] { std::memset(target.Use(), value, size); }});
}

void DropRanges(int device) {
    for (auto next = engine.ranges.begin(); next != engine.ranges.end();) {
        const Range &range = (next++)->second;
        if (range.device == device) Remove(range);
    }
}

void SetQuota(size_t total, size_t each) {
    Lock lock(engine.mutex);
    engine.quota_total = total;
    engine.quota_each = each;
}

void SetRegistered(int device, Registered support) {
    engine.devices[device].registered = support;
}

unsigned FlagsAt(const void *address) {
    Lock lock(engine.mutex);
    const Range *range = Around(static_cast<const char *>(address));
    if (!range) Violation("the address is not pinned");
    return range->flags;
}

}  // namespace sim
