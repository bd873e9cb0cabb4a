#include "tests/registry/model.h"

#include <stdexcept>
#include <utility>

#define REQUIRE(condition) \
    if (!(condition)) Disagree(__LINE__, #condition)

namespace {

[[noreturn]] void Disagree(int line, const char *condition) {
    throw std::logic_error("line " + std::to_string(line) + ": " + condition + "; last error: " + pinmem_last_error());
}

const void *At(uint64_t address) {
    return reinterpret_cast<const void *>(address);
}

bool BlamesLast(size_t count) {
    const size_t index = count - 1;
    return count == 1 || std::string(pinmem_last_error()).rfind("index " + std::to_string(index) + " of", 0) == 0;
}

}  // namespace

RegistryModel::RegistryModel(std::function<uint64_t(uint64_t)> choose, uint64_t base, uint64_t grain, uint64_t cells)
    : choose_(std::move(choose)), base_(base), grain_(grain), cells_(cells) {
    REQUIRE(pinmem_domain_open("model", &domain_) == PINMEM_OK);
}

RegistryModel::~RegistryModel() {
    pinmem_domain_close(domain_);
}

const RegistryModel::Map::value_type *RegistryModel::Holder(const Map &map, uint64_t address) {
    auto after = map.upper_bound(address);
    if (after == map.begin()) return nullptr;
    --after;
    return address - after->first < after->second.size ? &*after : nullptr;
}

pinmem_status RegistryModel::Admit(const Map &map, uint64_t start, uint64_t size, const Map::value_type *heap) {
    if (size == 0) return PINMEM_ERR_ARGUMENT;
    if (size > PTRDIFF_MAX || start + size < start) return PINMEM_ERR_RANGE;
    if (heap && (start < heap->first || start + size > heap->first + heap->second.size)) return PINMEM_ERR_RANGE;
    auto next = map.lower_bound(start);
    return Holder(map, start) || (next != map.end() && next->first < start + size) ? PINMEM_ERR_OVERLAP : PINMEM_OK;
}

void RegistryModel::Compare(const Map::value_type &region, const pinmem_region_info &info) {
    const Entry &entry = region.second;
    REQUIRE(info.range.ptr == At(region.first) && info.range.size == entry.size);
    REQUIRE(info.handle == entry.handle && info.heap == entry.heap && info.access == entry.access);
    REQUIRE(info.user_data == entry.user_data && info.name == entry.name);
}

uint64_t RegistryModel::Address() {
    return base_ + grain_ * choose_(cells_) + (choose_(8) ? 0 : choose_(3) - 1);
}

uint64_t RegistryModel::Size() {
    switch (choose_(32)) {
    case 0:
        return choose_(3) - 1;
    case 1:
        return grain_ * choose_(cells_);
    case 2:
    case 3:
        return grain_ * choose_(64) + 1;
    default:
        return grain_ * (1 + choose_(3));
    }
}

uint64_t RegistryModel::OldHandle() {
    return dropped_.empty() ? 1 + choose_(1000) : dropped_[choose_(dropped_.size())];
}

RegistryModel::Map::iterator RegistryModel::Near(Map &map, uint64_t address) {
    auto found = map.lower_bound(address);
    return found == map.end() ? map.begin() : found;
}

pinmem_region_ref RegistryModel::Ref(uint64_t near, bool wild, Map::iterator *named) {
    *named = wild ? regions_.end() : Near(regions_, near);
    if (*named != regions_.end()) {
        return choose_(2) ? pinmem_ref_pointer(At((*named)->first)) : pinmem_ref_handle((*named)->second.handle);
    }
    if (choose_(2)) return pinmem_ref_handle(OldHandle());
    *named = regions_.find(near);
    return pinmem_ref_pointer(At(near));
}

void RegistryModel::Adopt(uint64_t handle) {
    REQUIRE(handle != 0 && handles_.insert(handle).second);
}

void RegistryModel::AddHeap() {
    const uint64_t start = Address(), size = choose_(2) ? grain_ * choose_(cells_ / 4) : Size();
    Entry heap{size};
    heap.name = std::string(choose_(3), 'h');
    const pinmem_status wanted = Admit(heaps_, start, size, nullptr);
    REQUIRE(pinmem_heap_register(domain_, At(start), size, heap.name.c_str(), &heap.handle) == wanted);
    if (wanted != PINMEM_OK) return;
    Adopt(heap.handle);
    heaps_[start] = heap;
}

void RegistryModel::DropHeap() {
    const bool unregister = choose_(2);
    auto call = unregister ? pinmem_heap_unregister : pinmem_heap_reset;
    REQUIRE(call(domain_, OldHandle()) == PINMEM_ERR_NOT_FOUND);
    auto heap = Near(heaps_, Address());
    if (heap == heaps_.end()) return;
    REQUIRE(call(domain_, heap->second.handle) == PINMEM_OK);
    for (auto it = regions_.lower_bound(heap->first); it != regions_.end() && Holder(heaps_, it->first) == &*heap;) {
        const bool its = it->second.heap == heap->second.handle;
        if (its) dropped_.push_back(it->second.handle);
        it = its ? regions_.erase(it) : std::next(it);
    }
    if (!unregister) return;
    dropped_.push_back(heap->second.handle);
    heaps_.erase(heap);
}

void RegistryModel::Register() {
    uint64_t start = Address();
    const Map::value_type *heap = choose_(4) ? Holder(heaps_, start) : nullptr;
    const uint64_t order = choose_(3), count = choose_(2) ? 1 : choose_(150);
    const bool careless = choose_(4) == 0;
    std::vector<pinmem_range> ranges;
    pinmem_status wanted = PINMEM_OK;
    for (uint64_t i = 0; i < count && wanted == PINMEM_OK; i++) {
        const uint64_t size = Size();
        if (order == 1) start -= size;
        const pinmem_status status = Admit(regions_, start, size, heap);
        if (status == PINMEM_OK) regions_[start] = Entry{size, 0, heap ? heap->second.handle : 0};
        if (status == PINMEM_OK || (careless && choose_(count - i) == 0)) {
            ranges.push_back({At(start), size});
            wanted = status;
        }
        if (order == 0) start += status == PINMEM_OK ? size : grain_;
        if (order == 2) start = Address();
    }
    std::vector<pinmem_region> handles(ranges.size(), 1);
    REQUIRE(pinmem_regions_register(domain_, heap ? heap->second.handle : 0, ranges.data(), ranges.size(),
                                    handles.data()) == wanted);
    REQUIRE(wanted == PINMEM_OK || BlamesLast(ranges.size()));
    for (size_t i = 0; i < ranges.size(); i++) {
        const auto at = reinterpret_cast<uint64_t>(ranges[i].ptr);
        if (wanted == PINMEM_OK) {
            Adopt(regions_[at].handle = handles[i]);
        } else {
            REQUIRE(handles[i] == 0);
            if (i + 1 < ranges.size()) regions_.erase(at);
        }
    }
}

void RegistryModel::Unregister() {
    const uint64_t count = choose_(2) ? 1 : choose_(150), flaw = choose_(8);
    const bool in_a_row = choose_(2);
    uint64_t near = Address();
    std::vector<pinmem_region_ref> refs;
    Map taken;
    bool good = true;
    for (uint64_t i = 0; i < count && good && !regions_.empty(); i++) {
        Map::iterator named;
        refs.push_back(Ref(in_a_row ? near : Address(), flaw == 0 && i + 1 == count, &named));
        good = named != regions_.end();
        if (good) taken.insert(regions_.extract(named));
    }
    if (good && flaw == 1 && !refs.empty()) {
        refs.push_back(refs[choose_(refs.size())]);
        good = false;
    }
    REQUIRE(pinmem_regions_unregister(domain_, refs.data(), refs.size()) == (good ? PINMEM_OK : PINMEM_ERR_NOT_FOUND));
    REQUIRE(good || BlamesLast(refs.size()));
    if (!good) regions_.merge(taken);
    for (const auto &region : taken) dropped_.push_back(region.second.handle);
}

void RegistryModel::Change() {
    Map::iterator named;
    const uint64_t near = Address();
    const pinmem_region_ref ref = Ref(near, choose_(8) == 0, &named);
    pinmem_status wanted = named == regions_.end() ? PINMEM_ERR_NOT_FOUND : PINMEM_OK;
    Entry unused, &entry = wanted == PINMEM_OK ? named->second : unused;
    switch (choose_(5)) {
    case 0:
        entry.name = std::string(choose_(40), 'r');
        REQUIRE(pinmem_region_set_name(domain_, ref, entry.name.c_str()) == wanted);
        break;
    case 1:
        entry.access = static_cast<unsigned>(choose_(4));
        REQUIRE(pinmem_region_set_access(domain_, ref, entry.access) == wanted);
        break;
    case 2:
        entry.user_data = reinterpret_cast<void *>(choose_(100));
        REQUIRE(pinmem_region_set_user_data(domain_, ref, entry.user_data) == wanted);
        break;
    default:
        const uint64_t size = Size();
        if (wanted == PINMEM_OK) {
            auto node = regions_.extract(named);
            wanted = Admit(regions_, node.key(), size, node.mapped().heap ? Holder(heaps_, node.key()) : nullptr);
            if (wanted == PINMEM_OK) node.mapped().size = size;
            regions_.insert(std::move(node));
        }
        REQUIRE(pinmem_region_resize(domain_, ref, size) == wanted);
    }
}

void RegistryModel::Look() {
    const uint64_t address = Address(), size = Size();
    const auto access = static_cast<unsigned>(choose_(4));
    const Map::value_type *region = Holder(regions_, address), *heap = Holder(heaps_, address);
    pinmem_status wanted = region ? PINMEM_OK : PINMEM_ERR_NOT_FOUND;
    pinmem_range range;
    pinmem_region_info info;
    REQUIRE(pinmem_region_find(domain_, At(address), &range) == wanted);
    REQUIRE(pinmem_region_describe(domain_, At(address), &info) == wanted);
    REQUIRE(range.ptr == info.range.ptr && range.size == info.range.size);
    if (region) {
        Compare(*region, info);
        if (access & ~region->second.access) wanted = PINMEM_ERR_PERMISSION;
        if (size > region->first + region->second.size - address) wanted = PINMEM_ERR_RANGE;
    }
    REQUIRE(pinmem_region_check(domain_, At(address), size, access) == wanted);
    pinmem_heap_info heap_info;
    REQUIRE(pinmem_heap_describe(domain_, At(address), &heap_info) == (heap ? PINMEM_OK : PINMEM_ERR_NOT_FOUND));
    REQUIRE(heap_info.handle == (heap ? heap->second.handle : 0));
}

void RegistryModel::Step(unsigned growth) {
    const uint64_t kind = choose_(128);
    if (kind < 3) return AddHeap();
    if (kind < 4) return DropHeap();
    if (kind < 32) return Change();
    if (kind < 64) return Look();
    return choose_(16) < growth ? Register() : Unregister();
}

void RegistryModel::CompareAll() {
    struct Seen {
        std::vector<pinmem_heap_info> heaps;
        std::vector<pinmem_region_info> regions;
    } seen;
    const auto on_heap = [](const pinmem_heap_info *heap, void *to) {
        return static_cast<Seen *>(to)->heaps.push_back(*heap), 0;
    };
    const auto on_region = [](const pinmem_region_info *region, void *to) {
        return static_cast<Seen *>(to)->regions.push_back(*region), 0;
    };
    REQUIRE(pinmem_domain_visit(domain_, on_heap, on_region, &seen) == PINMEM_OK);
    REQUIRE(seen.heaps.size() == heaps_.size() && seen.regions.size() == regions_.size());
    auto heap = seen.heaps.begin();
    for (const auto &[start, entry] : heaps_) {
        REQUIRE(heap->range.ptr == At(start) && heap->range.size == entry.size);
        REQUIRE(heap->handle == entry.handle && heap->name == entry.name);
        ++heap;
    }
    auto info = seen.regions.begin();
    for (const auto &region : regions_) {
        Compare(region, *info++);
        const uint64_t end = region.first + region.second.size;
        for (const uint64_t address : {region.first - 1, region.first, end - 1, end}) {
            const Map::value_type *holder = Holder(regions_, address);
            pinmem_range range;
            REQUIRE((pinmem_region_find(domain_, At(address), &range) == PINMEM_OK) == (holder != nullptr));
            REQUIRE(range.ptr == At(holder ? holder->first : 0));
        }
    }
}
