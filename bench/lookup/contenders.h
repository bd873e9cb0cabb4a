// The registry and its peers behind one interface. A peer refuses overlaps, as the registry does, and takes its mutex
// once for a batch. It has no heaps or handles, and does not undo a batch that fails.
#pragma once

#include <Judy.h>
#include <absl/container/btree_map.h>

#include <mutex>

#include "bench/lookup/workload.h"

namespace bench {

class Registry {
 public:
    Registry() {
        static int made;
        Ok(pinmem_domain_open(std::to_string(made++).c_str(), &domain_));
        Ok(pinmem_heap_register(domain_, nullptr, PTRDIFF_MAX, nullptr, &heap_));
    }
    Registry(const Registry &) = delete;
    ~Registry() { pinmem_domain_close(domain_); }

    void Insert(const pinmem_range *ranges, size_t count) {
        pinmem_region handles[kBatch];
        Ok(pinmem_regions_register(domain_, heap_, ranges, count, handles));
    }
    void Remove(const pinmem_region_ref *refs, size_t count) { Ok(pinmem_regions_unregister(domain_, refs, count)); }
    size_t Find(const void *address) {
        pinmem_range range;
        pinmem_region_find(domain_, address, &range);
        return range.size;
    }

 private:
    pinmem_domain *domain_ = nullptr;
    pinmem_heap heap_ = 0;
};

class Btree {
 public:
    static constexpr const char *kName = "absl::btree_map";

    void Insert(const pinmem_range *ranges, size_t count) {
        const std::lock_guard<std::mutex> guard(lock_);
        for (const pinmem_range *range = ranges; range < ranges + count; range++) {
            const auto start = reinterpret_cast<uintptr_t>(range->ptr);
            const auto next = sizes_.lower_bound(start + range->size);
            Require(next == sizes_.begin() || std::prev(next)->first + std::prev(next)->second <= start);
            sizes_.emplace_hint(next, start, range->size);
        }
    }
    void Remove(const pinmem_region_ref *refs, size_t count) {
        const std::lock_guard<std::mutex> guard(lock_);
        for (size_t i = 0; i < count; i++) Require(sizes_.erase(reinterpret_cast<uintptr_t>(refs[i].pointer)));
    }
    size_t Find(const void *address) {
        const std::lock_guard<std::mutex> guard(lock_);
        auto found = sizes_.upper_bound(reinterpret_cast<uintptr_t>(address));
        if (found == sizes_.begin()) return 0;
        --found;
        return reinterpret_cast<uintptr_t>(address) - found->first < found->second ? found->second : 0;
    }

 private:
    std::mutex lock_;
    absl::btree_map<uintptr_t, size_t> sizes_;
};

class Judy {
 public:
    static constexpr const char *kName = "JudyL";

    Judy() = default;
    Judy(const Judy &) = delete;
    ~Judy() { JudyLFreeArray(&sizes_, PJE0); }

    void Insert(const pinmem_range *ranges, size_t count) {
        const std::lock_guard<std::mutex> guard(lock_);
        for (const pinmem_range *range = ranges; range < ranges + count; range++) {
            const auto start = reinterpret_cast<Word_t>(range->ptr);
            Word_t before = start + range->size - 1;
            const auto *size = reinterpret_cast<Word_t *>(JudyLLast(sizes_, &before, PJE0));
            Require(!size || before + *size <= start);
            *reinterpret_cast<Word_t *>(JudyLIns(&sizes_, start, PJE0)) = range->size;
        }
    }
    void Remove(const pinmem_region_ref *refs, size_t count) {
        const std::lock_guard<std::mutex> guard(lock_);
        for (size_t i = 0; i < count; i++)
            Require(JudyLDel(&sizes_, reinterpret_cast<Word_t>(refs[i].pointer), PJE0) == 1);
    }
    size_t Find(const void *address) {
        const std::lock_guard<std::mutex> guard(lock_);
        auto start = reinterpret_cast<Word_t>(address);
        const auto *size = reinterpret_cast<Word_t *>(JudyLLast(sizes_, &start, PJE0));
        return size && reinterpret_cast<Word_t>(address) - start < *size ? *size : 0;
    }

 private:
    std::mutex lock_;
    Pvoid_t sizes_ = nullptr;
};

}  // namespace bench
