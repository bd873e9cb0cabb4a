// The registry's other calls, and mstx's. The peers have nothing like them.
#include <pinmem/compat/mstx.h>

#include <functional>

#include "bench/lookup/workload.h"
#include "bench/table.h"

namespace bench {
namespace {

// Shuffled regions, and a way to time work on all of them.
class Calls {
 public:
    Calls(std::string section, size_t count)
        : regions(Passes(Layout("mixed", count), true)[0].insert), section_(std::move(section)) {}

    // The best of a few rounds, for each region. `before` is not timed.
    void Time(const std::string &work, const std::function<void()> &all, const std::function<void()> &before = [] {}) {
        double best = 1e18;
        for (int round = 0; round < (regions.size() > 1000 ? 2 : 100); round++) {
            before();
            best = std::min(best, Nanoseconds(all));
        }
        Print({section_, work, "ns", best / static_cast<double>(regions.size()), "", 0, 0});
    }

    template <class Call>
    void TimeEach(const std::string &work, Call call, const std::function<void()> &before = [] {}) {
        Time(
            work,
            [&] {
                for (size_t i = 0; i < regions.size(); i++) call(i);
            },
            before);
    }

    const std::vector<pinmem_range> regions;

 private:
    std::string section_;
};

void TimeRegistry(Calls calls) {
    const std::vector<pinmem_range> &regions = calls.regions;
    const auto ref = [&](size_t i) { return pinmem_ref_pointer(regions[i].ptr); };
    pinmem_domain *domain;
    pinmem_heap heap;
    std::vector<uint64_t> handles(regions.size());
    Ok(pinmem_domain_open("calls", &domain));
    Ok(pinmem_heap_register(domain, nullptr, PTRDIFF_MAX, nullptr, &heap));
    const auto reset = [&] { Ok(pinmem_heap_reset(domain, heap)); };
    const auto fill = [&] {
        Ok(pinmem_regions_register(domain, heap, regions.data(), regions.size(), handles.data()));
    };
    const auto refill = [&] { reset(), fill(); };

    calls.Time("register all in one batch", fill, reset);
    calls.Time("reset the heap", reset, refill);
    calls.TimeEach(
        "unregister one by handle",
        [&](size_t i) {
            const pinmem_region_ref one = pinmem_ref_handle(handles[i * 7919 % handles.size()]);
            Ok(pinmem_regions_unregister(domain, &one, 1));
        },
        refill);
    fill();
    calls.TimeEach("check", [&](size_t i) { Ok(pinmem_region_check(domain, regions[i].ptr, 64, PINMEM_ACCESS_READ)); });
    calls.TimeEach("resize", [&](size_t i) { Ok(pinmem_region_resize(domain, ref(i), regions[i].size - 1)); });
    calls.TimeEach("lookup that misses", [&](size_t i) {
        const char *gap = static_cast<const char *>(regions[i].ptr) + regions[i].size - 1;
        Require(pinmem_region_find(domain, gap, nullptr) == PINMEM_ERR_NOT_FOUND);
    });
    calls.TimeEach("set access", [&](size_t i) { Ok(pinmem_region_set_access(domain, ref(i), PINMEM_ACCESS_READ)); });
    calls.TimeEach("set user data", [&](size_t i) { Ok(pinmem_region_set_user_data(domain, ref(i), &heap)); });
    calls.TimeEach("set name", [&](size_t i) { Ok(pinmem_region_set_name(domain, ref(i), "layer.7.weight")); });
    pinmem_region_info info;
    calls.TimeEach("describe", [&](size_t i) { Ok(pinmem_region_describe(domain, regions[i].ptr, &info)); });
    calls.Time("visit", [&] { Ok(pinmem_domain_visit(domain, nullptr, [](auto *, void *) { return 0; }, nullptr)); });
    calls.TimeEach("open and close a domain that is open", [&](size_t) {
        Ok(pinmem_domain_open("calls", &domain));
        Ok(pinmem_domain_close(domain));
    });
    Ok(pinmem_heap_unregister(domain, heap));

    const auto add_heaps = [&] {
        for (size_t i = 0; i < regions.size(); i++) {
            Ok(pinmem_heap_register(domain, regions[i].ptr, regions[i].size, nullptr, &handles[i]));
        }
    };
    calls.Time("register and unregister a heap", [&] {
        add_heaps();
        for (const pinmem_heap one : handles) Ok(pinmem_heap_unregister(domain, one));
    });
    add_heaps();
    pinmem_heap_info heap_info;
    calls.TimeEach("describe a heap", [&](size_t i) { Ok(pinmem_heap_describe(domain, regions[i].ptr, &heap_info)); });
    Ok(pinmem_domain_close(domain));
}

void TimeMstx(Calls calls) {
    std::vector<mstxMemVirtualRangeDesc_t> ranges;
    std::vector<mstxMemRegionRef_t> refs;
    for (const pinmem_range &region : calls.regions) {
        ranges.push_back({0, region.ptr, region.size});
        refs.push_back({MSTX_MEM_REGION_REF_TYPE_POINTER, {region.ptr}});
    }
    mstxDomainHandle_t domain = nullptr;
    const auto add = [&](const mstxMemVirtualRangeDesc_t *first, size_t count) {
        const mstxMemRegionsRegisterBatch_t batch = {nullptr, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, count, first, nullptr};
        mstxMemRegionsRegister(domain, &batch);
    };
    const auto remove = [&](const mstxMemRegionRef_t *first, size_t count) {
        const mstxMemRegionsUnregisterBatch_t batch = {count, first};
        mstxMemRegionsUnregister(domain, &batch);
    };
    const auto empty = [&] {
        mstxDomainDestroy(domain);
        domain = mstxDomainCreateA("ptaCaching");
    };
    const auto refill = [&] { empty(), InBatches(ranges, kBatch, add); };

    for (const size_t batch : {size_t{1}, kBatch}) {
        calls.Time("register " + std::to_string(batch), [&] { InBatches(ranges, batch, add); }, empty);
        calls.Time("unregister " + std::to_string(batch), [&] { InBatches(refs, batch, remove); }, refill);
    }
    calls.TimeEach(
        "create the domain, register a gauge and a region",
        [&](size_t i) {
            const mstxMemHeapDesc_t gauge = {{}, {}, &ranges[i]};
            Require(mstxMemHeapRegister(mstxDomainCreateA("ptaCaching"), &gauge));
            add(&ranges[i], 1);
            mstxDomainDestroy(domain);
        },
        empty);
    calls.TimeEach("assign permissions", [&](size_t i) {
        const mstxMemPermissionsAssignRegionsDesc_t item = {MSTX_MEM_PERMISSIONS_REGION_FLAGS_READ, refs[i]};
        const mstxMemPermissionsAssignBatch_t batch = {1, &item};
        mstxMemPermissionsAssign(domain, &batch);
    });
    calls.Time("register and unregister duplicates, 64 at a time", [&] {
        for (size_t at = 0; at < ranges.size(); at += kBatch) {
            const size_t count = std::min(kBatch, ranges.size() - at);
            add(&ranges[at], count);
            remove(&refs[at], count);
        }
    });
    calls.TimeEach("mark", [&](size_t) { mstxDomainMarkA(domain, "step", nullptr); });
    calls.TimeEach("start and end a range", [](size_t) { mstxRangeEnd(mstxRangeStartA("step", nullptr)); });
    mstxDomainDestroy(domain);
}

}  // namespace

void TimeOtherCalls() {
    for (const auto &[name, count] : {std::pair<std::string, size_t>{"1k", 1000}, {"1M", 1000000}}) {
        if (Selected("calls " + name)) TimeRegistry(Calls("Registry: other calls, among " + name + " regions", count));
        if (Selected("mstx " + name)) TimeMstx(Calls("mstx: among " + name + " regions", count));
    }
}

}  // namespace bench
