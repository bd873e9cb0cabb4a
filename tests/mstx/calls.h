// Short forms of mstx's calls, and a fixture that expects nothing on stderr but what the test has taken.
#pragma once

#include <pinmem/compat/mstx.h>

#include <algorithm>

#include "tests/registry/fixture.h"

class Mstx : public testing::Test {
 protected:
    void SetUp() override {
        testing::internal::CaptureStderr();
        domain = mstxDomainCreateA("atb");
    }
    void TearDown() override {
        mstxDomainDestroy(domain);
        EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    }

    static std::string TakeMessages() {
        std::string text = testing::internal::GetCapturedStderr();
        testing::internal::CaptureStderr();
        return text;
    }
    static long Lines(const std::string &text) { return std::ranges::count(text, '\n'); }

    static mstxMemVirtualRangeDesc_t Range(uint64_t start, uint64_t size) { return {UINT32_MAX, At(start), size}; }
    static mstxMemRegionRef_t Ref(uint64_t start) { return {MSTX_MEM_REGION_REF_TYPE_POINTER, {At(start)}}; }
    static mstxMemRegionRef_t Ref(mstxMemRegionHandle_t handle) { return {MSTX_MEM_REGION_REF_TYPE_HANDLE, {handle}}; }

    [[nodiscard]] pinmem_domain *Registry() const { return reinterpret_cast<pinmem_domain *>(domain); }
    [[nodiscard]] size_t Shown(uint64_t address) const { return SizeAt(Registry(), address); }

    mstxMemHeapHandle_t Heap(uint64_t start, uint64_t size) {
        const mstxMemVirtualRangeDesc_t range = Range(start, size);
        const mstxMemHeapDesc_t desc = {MSTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, &range};
        return mstxMemHeapRegister(domain, &desc);
    }
    std::vector<mstxMemRegionHandle_t> Register(mstxMemHeapHandle_t heap,
                                                const std::vector<mstxMemVirtualRangeDesc_t> &ranges) {
        std::vector<mstxMemRegionHandle_t> handles(ranges.size(), reinterpret_cast<mstxMemRegionHandle_t>(this));
        const mstxMemRegionsRegisterBatch_t desc = {heap, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, ranges.size(), ranges.data(),
                                                    handles.data()};
        mstxMemRegionsRegister(domain, &desc);
        return handles;
    }
    void Unregister(const std::vector<mstxMemRegionRef_t> &refs) {
        const mstxMemRegionsUnregisterBatch_t desc = {refs.size(), refs.data()};
        mstxMemRegionsUnregister(domain, &desc);
    }
    void Permit(mstxMemRegionRef_t ref, uint32_t flags) {
        const mstxMemPermissionsAssignRegionsDesc_t item = {flags, ref};
        const mstxMemPermissionsAssignBatch_t desc = {1, &item};
        mstxMemPermissionsAssign(domain, &desc);
    }

    mstxDomainHandle_t domain = nullptr;
};
