// Linked with early.c, which fails the process if it takes the exit for a dlclose.
#include <gtest/gtest.h>
#include <pinmem/registry.h>

#include <thread>

namespace {

TEST(RegistryLifetime, AnExitIsNotTakenForADlcloseOnceAnotherThreadHasRegisteredAHeap) {
    std::thread([] {
        pinmem_heap heap = 0;
        ASSERT_EQ(pinmem_heap_register(nullptr, &heap, sizeof heap, nullptr, &heap), PINMEM_OK);
        ASSERT_EQ(pinmem_heap_unregister(nullptr, heap), PINMEM_OK);
    }).join();
}

}  // namespace
