// What an NVTX tool sees. The build starts this program with nvtx_tool.cc attached.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/registry/fixture.h"

namespace {

class Nvtx : public InDomain {
 protected:
    void SetUp() override {
        InDomain::SetUp();
#if !__has_include(<nvtx3/nvToolsExtMemCudaRt.h>)
        GTEST_SKIP() << "this CUDA installation has no NVTX memory extension";
#endif
        tool = dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_NOW | RTLD_NOLOAD);
        ASSERT_NE(tool, nullptr) << "opening a domain did not load the tool";
        take = reinterpret_cast<const char *(*)()>(dlsym(tool, "TakeNvtxCalls"));
    }

    void *tool = nullptr;
    const char *(*take)() = nullptr;
};

// One test for each tool, since a tool numbers its handles through the whole process.
#ifdef AS_COMPUTE_SANITIZER
TEST_F(Nvtx, ComputeSanitizerSeesOnlyMemoryThatCudaKnows) {
    auto use = [&](uintptr_t start) {
        const pinmem_heap heap = Heap(start, 4096, "arena");
        const pinmem_region_ref ref = pinmem_ref_handle(Region(heap, start, 16));
        EXPECT_OK(pinmem_region_resize(domain, ref, 32));
        EXPECT_OK(pinmem_region_set_name(domain, ref, "weights"));
        EXPECT_OK(pinmem_region_set_access(domain, ref, PINMEM_ACCESS_READ));
        EXPECT_OK(Unregister({ref}));
        EXPECT_OK(pinmem_heap_reset(domain, heap));
        EXPECT_OK(pinmem_heap_unregister(domain, heap));
        return take();
    };
    EXPECT_STREQ(use(0x1000), "domain test = 0x1\n");
    reinterpret_cast<void (*)(uintptr_t)>(dlsym(tool, "SetCudaMemory"))(0x2000);
    EXPECT_STREQ(use(0x2000), "");
    EXPECT_STREQ(use(0x1000),
                 "heap in 0x1: 0x1000+4096 arena = 0x2\n"
                 "region in 0x1: 0x1000+16 of 0x2\n"
                 "resize in 0x1: 0x1000+32\n"
                 "name in 0x1: 0x1000 weights\n"
                 "permit in 0x1: 0x1000 1\n"
                 "unregister in 0x1: 0x1000\n"
                 "reset in 0x1: 0x2\n"
                 "unregister heap in 0x1: 0x2\n");
}
#else
TEST_F(Nvtx, SeesEachChangeThatSucceedsAndNoOther) {
    const pinmem_heap heap = Heap(0x1000, 4096, "arena");
    const pinmem_region_ref ref = pinmem_ref_handle(Region(heap, 0x1000, 16));
    EXPECT_OK(Register(heap, Ranges(0x1100, 0x100, 8, 2)));
    EXPECT_EQ(Register(heap, Ranges(0x1800, 1, 8, 2)), PINMEM_ERR_OVERLAP);
    EXPECT_EQ(Unregister({ref, ref}), PINMEM_ERR_NOT_FOUND);
    EXPECT_EQ(pinmem_region_resize(domain, ref, 4000), PINMEM_ERR_OVERLAP);
    EXPECT_OK(pinmem_region_resize(domain, ref, 32));
    EXPECT_OK(pinmem_region_set_name(domain, ref, "weights"));
    EXPECT_OK(pinmem_region_set_access(domain, ref, PINMEM_ACCESS_READ));
    EXPECT_OK(pinmem_region_set_access(domain, ref, PINMEM_ACCESS_READ | PINMEM_ACCESS_WRITE));
    EXPECT_OK(Unregister({ref, pinmem_ref_pointer(At(0x1200))}));
    EXPECT_OK(pinmem_heap_reset(domain, heap));
    EXPECT_OK(pinmem_heap_unregister(domain, heap));
    EXPECT_STREQ(take(),
                 "domain test = 0x1\n"
                 "heap in 0x1: 0x1000+4096 arena = 0x2\n"
                 "region in 0x1: 0x1000+16 of 0x2\n"
                 "region in 0x1: 0x1100+8 of 0x2\n"
                 "region in 0x1: 0x1200+8 of 0x2\n"
                 "resize in 0x1: 0x1000+32\n"
                 "name in 0x1: 0x1000 weights\n"
                 "permit in 0x1: 0x1000 1\n"
                 "permit in 0x1: 0x1000 7\n"
                 "unregister in 0x1: 0x1000\n"
                 "unregister in 0x1: 0x1200\n"
                 "reset in 0x1: 0x2\n"
                 "unregister heap in 0x1: 0x2\n");

    const pinmem_range range = {At(0x9000), 8};
    pinmem_domain *brief;
    pinmem_heap unnamed;
    EXPECT_OK(pinmem_regions_register(nullptr, 0, &range, 1, nullptr));
    EXPECT_OK(pinmem_domain_open("brief", &brief));
    EXPECT_OK(pinmem_heap_register(brief, range.ptr, 64, nullptr, &unnamed));
    EXPECT_OK(pinmem_regions_register(brief, unnamed, &range, 1, nullptr));
    EXPECT_OK(pinmem_domain_close(brief));
    EXPECT_STREQ(take(),
                 "region in 0: 0x9000+8 of 0\n"
                 "domain brief = 0x3\n"
                 "heap in 0x3: 0x9000+64 = 0x4\n"
                 "region in 0x3: 0x9000+8 of 0x4\n"
                 "unregister in 0x3: 0x9000\n"
                 "unregister heap in 0x3: 0x4\n"
                 "destroy in 0x3:\n");

    const pid_t child = fork();
    if (child == 0) _exit(Register(0, {range}) || pinmem_domain_open("child", &brief) || *take());
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << "a forked child called the tool";
}
#endif

}  // namespace
