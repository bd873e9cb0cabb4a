// <pinmem/compat/magma.h> with no MAGMA. tools/adopt-check tries it beside the real headers and library.
#define PINMEM_MAGMA_ALONE
#include <pinmem/compat/magma.h>

#include <type_traits>

#include "tests/pool/fixture.h"

#ifndef PINMEM_BACKEND_HOST
#include "tests/gpu/devices.h"
#endif

namespace {

using Magma = PoolTest;

template <class T>
void ExpectTyped(magma_int_t (*allocate)(T **, size_t), size_t element_size) {
    T *array = nullptr;
    ASSERT_EQ(allocate(&array, 1000), 0);
    pinmem_block_info info{};
    EXPECT_OK(pinmem_query(array, &info));
    EXPECT_GE(info.size, 1000 * element_size);
    EXPECT_LT(info.size, 1500 * element_size);
    EXPECT_EQ(Address(array) % 256, 0U);
    EXPECT_EQ(magma_free_pinned(array), 0);

    EXPECT_EQ(allocate(&array, SIZE_MAX / element_size + 2), -112) << "this many wrap around to one element";
    EXPECT_EQ(array, nullptr);
    EXPECT_EQ(allocate(nullptr, 1), -112);
}

TEST_F(Magma, TypedAllocatorsCountInElementsAndRefuseAnOverflow) {
    static_assert(std::is_same_v<magma_int_t, int>);
    ExpectTyped(magma_imalloc_pinned, 4);
    ExpectTyped(magma_index_malloc_pinned, 4);
    ExpectTyped(magma_smalloc_pinned, 4);
    ExpectTyped(magma_dmalloc_pinned, 8);
    ExpectTyped(magma_cmalloc_pinned, 8);
    ExpectTyped(magma_zmalloc_pinned, 16);
}

TEST_F(Magma, BlocksOfAnySizeAreDistinctAndAlignedTo256Bytes) {
    for (size_t size : {0U, 1U, 64U, 257U, 700U, 5000U, 70001U}) {
        void *first = nullptr, *second = nullptr;
        ASSERT_EQ(magma_malloc_pinned(&first, size), MAGMA_SUCCESS);
        ASSERT_EQ(magma_malloc_pinned(&second, size), MAGMA_SUCCESS);
        EXPECT_NE(first, second);
        EXPECT_EQ((Address(first) | Address(second)) % 256, 0U) << size;
        EXPECT_EQ(magma_free_pinned(first), MAGMA_SUCCESS);
        EXPECT_EQ(magma_free_pinned(second), MAGMA_SUCCESS);
    }
}

TEST_F(Magma, AFailureGivesItsCodeNullAndAReason) {
    void *block = &block;
    EXPECT_EQ(magma_malloc_pinned(&block, size_t{1} << 60), MAGMA_ERR_HOST_ALLOC);
    EXPECT_EQ(block, nullptr);
    EXPECT_NE(std::strstr(pinmem_last_error(), "1 EiB"), nullptr) << pinmem_last_error();
}

TEST_F(Magma, FreesNullAndRefusesForeignInteriorAndFreedPointers) {
    double *array = nullptr;
    ASSERT_EQ(magma_dmalloc_pinned(&array, 100), MAGMA_SUCCESS);
    EXPECT_EQ(magma_free_pinned(nullptr), MAGMA_SUCCESS);
    EXPECT_EQ(magma_free_pinned(&array), -115);
    EXPECT_EQ(magma_free_pinned(array + 1), MAGMA_ERR_INVALID_PTR);
    EXPECT_EQ(magma_free_pinned(array), MAGMA_SUCCESS);
    EXPECT_EQ(magma_free_pinned(array), MAGMA_ERR_INVALID_PTR);
}

#ifndef PINMEM_BACKEND_HOST
TEST_F(Magma, FreeWaitsForQueuedWork) {
    void *block = nullptr;
    ASSERT_EQ(magma_malloc_pinned(&block, 1000), MAGMA_SUCCESS);
    const Stream stream;
    Gate gate(stream);
    EXPECT_TRUE(WaitsFor(gate, [&] { EXPECT_EQ(magma_free_pinned(block), MAGMA_SUCCESS); }));
}
#endif

}  // namespace
