// Makes arbitrary calls on a domain and on a model of it, which is two ordered maps, and compares every answer.
#pragma once

#include <pinmem/registry.h>

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

class RegistryModel {
 public:
    // `choose` gives a number below its argument. Addresses and sizes are mostly multiples of `grain`, from `base` up
    // to `base + grain * cells`. A disagreement throws std::logic_error.
    RegistryModel(std::function<uint64_t(uint64_t)> choose, uint64_t base, uint64_t grain, uint64_t cells);
    RegistryModel(const RegistryModel &) = delete;
    RegistryModel &operator=(const RegistryModel &) = delete;
    ~RegistryModel();

    // One call. Of the batches, `growth` in 16 register and the others unregister.
    void Step(unsigned growth);
    void CompareAll();
    [[nodiscard]] size_t size() const { return regions_.size(); }

 private:
    struct Entry {
        uint64_t size = 0, handle = 0, heap = 0;
        unsigned access = PINMEM_ACCESS_READ | PINMEM_ACCESS_WRITE;
        void *user_data = nullptr;
        std::string name{};
    };
    using Map = std::map<uint64_t, Entry>;

    static pinmem_status Admit(const Map &map, uint64_t start, uint64_t size, const Map::value_type *heap);
    static const Map::value_type *Holder(const Map &map, uint64_t address);
    static void Compare(const Map::value_type &region, const pinmem_region_info &info);
    uint64_t Address();
    uint64_t Size();
    uint64_t OldHandle();
    Map::iterator Near(Map &map, uint64_t address);
    pinmem_region_ref Ref(uint64_t near, bool wild, Map::iterator *named);
    void Adopt(uint64_t handle);

    void AddHeap();
    void DropHeap();
    void Register();
    void Unregister();
    void Change();
    void Look();

    std::function<uint64_t(uint64_t)> choose_;
    uint64_t base_, grain_, cells_;
    pinmem_domain *domain_ = nullptr;
    Map heaps_, regions_;
    std::set<uint64_t> handles_;  // all that were ever given out
    std::vector<uint64_t> dropped_;
};
