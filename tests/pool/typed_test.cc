// The typed family, pooled and direct.
#include <pinmem/direct.h>

#include <complex>
#include <cstring>

#include "tests/pool/fixture.h"

namespace {

using Typed = PoolTest;

struct alignas(512) Wide {
    char bytes[1536];
};
PINMEM_DEFINE_TYPED(wide_malloc, Wide)

template <class T>
void CheckMember(pinmem_status (*pooled)(T **, size_t), pinmem_status (*direct)(T **, size_t)) {
    T *array;
    pinmem_block_info info;
    ASSERT_OK(pooled(&array, 1024));
    ASSERT_OK(pinmem_query(array, &info));
    EXPECT_EQ(info.size, 1024 * sizeof(T));
    ASSERT_OK(pinmem_free(array));
    EXPECT_FAILS(pooled(&array, SIZE_MAX / sizeof(T) + 1), PINMEM_ERR_ARGUMENT, "overflow");
    EXPECT_EQ(array, nullptr);
    EXPECT_FAILS(pooled(nullptr, 1), PINMEM_ERR_ARGUMENT, "NULL");

    ASSERT_OK(direct(&array, 1024));
    array[0] = array[1023] = T(1);
    ASSERT_OK(pinmem_direct_free(array));
    EXPECT_EQ(direct(&array, SIZE_MAX / sizeof(T) + 1), PINMEM_ERR_ARGUMENT);
    EXPECT_EQ(array, nullptr);
    EXPECT_EQ(direct(nullptr, 1), PINMEM_ERR_ARGUMENT);
}

TEST_F(Typed, EachMemberCountsInItsElementsAndRefusesOverflow) {
    CheckMember<float>(pinmem_smalloc, pinmem_direct_smalloc);
    CheckMember<double>(pinmem_dmalloc, pinmem_direct_dmalloc);
    CheckMember<std::complex<float>>(pinmem_cmalloc, pinmem_direct_cmalloc);
    CheckMember<std::complex<double>>(pinmem_zmalloc, pinmem_direct_zmalloc);
    CheckMember<int>(pinmem_imalloc, pinmem_direct_imalloc);
    CheckMember<int32_t>(pinmem_index_malloc, pinmem_direct_index_malloc);
}

TEST_F(Typed, AUsersTypeGetsItsSizeAndAlignment) {
    Pool pool;
    char *before = Malloc(4096 + 256);
    Wide *arrays[3];
    ASSERT_OK(wide_malloc(&arrays[0], 3));
    ASSERT_OK(pinmem_new(&arrays[1], 3));
    ASSERT_OK(pinmem_pool_new(pool, &arrays[2], 3));
    for (Wide *array : arrays) {
        pinmem_block_info info;
        EXPECT_EQ(Address(array) % alignof(Wide), 0U);
        ASSERT_OK(pinmem_query(&array[2].bytes[1535], &info));
        EXPECT_EQ(info.base, array);
        EXPECT_EQ(info.pool, array == arrays[2] ? static_cast<pinmem_pool *>(pool) : nullptr);
        ASSERT_OK(pinmem_free(array));
    }
    ASSERT_OK(pinmem_free(before));
}

TEST_F(Typed, DirectBlocksAreUniqueLockedAndNoPoolsBusiness) {
    const size_t before = ProcessStatus("VmLck");
    char *empty[2], *large;
    for (char *&block : empty) ASSERT_OK(pinmem_direct_malloc(&block, 0));
    EXPECT_NE(empty[0], empty[1]);
    ASSERT_OK(pinmem_direct_malloc(&large, 2 * MiB));
    std::memset(large, 1, 2 * MiB);
    if (!kGpu && MlockWorks()) EXPECT_GE(ProcessStatus("VmLck") - before, 2 * MiB);
    EXPECT_FAILS(pinmem_free(large), PINMEM_ERR_INVALID_PTR, "another allocator");
    EXPECT_EQ(Stats().pinned_bytes, 0U);
    for (char *block : {empty[0], empty[1], large, static_cast<char *>(nullptr)}) EXPECT_OK(pinmem_direct_free(block));
    EXPECT_EQ(ProcessStatus("VmLck"), before);
    EXPECT_EQ(pinmem_direct_malloc(&large, SIZE_MAX), PINMEM_ERR_NO_MEMORY);
    EXPECT_EQ(large, nullptr);
}

}  // namespace
