#include <pinmem/pinmem.hpp>

#include <list>
#include <map>
#include <numeric>

#include "tests/pool/fixture.h"

#ifndef PINMEM_BACKEND_HOST
#include "tests/gpu/pools.h"
#endif

namespace {

struct alignas(8192) Aligned {
    int value;
};

pinmem_block_info Query(const void *address) {
    pinmem_block_info info{};
    EXPECT_OK(pinmem_query(address, &info));
    return info;
}

using Allocator = PoolTest;

TEST_F(Allocator, KeepsAGrowingVectorInOneLiveBlock) {
    pinmem::vector<int> numbers;
    for (int i = 0; i < 10000; i++) numbers.push_back(i);
    EXPECT_EQ(std::accumulate(numbers.begin(), numbers.end(), 0), 49995000);
    EXPECT_EQ(Query(&numbers.back()).base, numbers.data());
    EXPECT_EQ(Stats().live_blocks, 1U);
}

TEST_F(Allocator, KeepsItsPoolWhenReboundCopiedMovedAndSwapped) {
    const Pool pool;
    const pinmem::allocator<int> in_pool(pool);
    const std::list<int, pinmem::allocator<int>> list({1, 2, 3}, in_pool);
    EXPECT_EQ(Query(&list.back()).pool, pool);
    EXPECT_EQ(Query(std::allocate_shared<double>(in_pool, 1.0).get()).pool, pool);

    pinmem::vector<int> first(10, in_pool), copy = first, other(10), moved;
    EXPECT_EQ(Query(copy.data()).pool, pool);
    EXPECT_NE(first.get_allocator(), other.get_allocator());
    const int *data = first.data();
    first.swap(other);
    moved = std::move(other);
    EXPECT_EQ(moved.data(), data);
    EXPECT_EQ(moved.get_allocator(), in_pool);
}

TEST_F(Allocator, HonoursTheAlignmentOfTheType) {
    const pinmem::vector<Aligned> first(1), second(1);
    EXPECT_EQ((Address(first.data()) | Address(second.data())) % alignof(Aligned), 0U);
}

TEST_F(Allocator, ThrowsABadAllocThatSaysWhy) {
    const Pool pool(MiB, 0, 0, "tight");
    pinmem::vector<char> bytes(10, 'x', pinmem::allocator<char>(pool));
    try {
        bytes.resize(2 * MiB);
        ADD_FAILURE();
    } catch (const pinmem::bad_alloc &error) {
        EXPECT_FAILS(pinmem_free(&bytes), PINMEM_ERR_INVALID_PTR, "");  // the exception has its own copy of the text
        EXPECT_EQ(error.status(), PINMEM_ERR_LIMIT);
        EXPECT_NE(std::strstr(error.what(), "tight"), nullptr) << error.what();
    }
    EXPECT_EQ(std::string(bytes.begin(), bytes.end()), "xxxxxxxxxx");
    EXPECT_THROW((void)pinmem::allocator<double>().allocate(SIZE_MAX / 8 + 2), std::bad_alloc);
}

using Resource = PoolTest;

TEST_F(Resource, ServesPmrContainersFromItsPool) {
    const Pool pool;
    pinmem::resource resource(pool);
    std::pmr::map<int, std::pmr::string> names(&resource);
    names[1].assign(100, 'x');
    EXPECT_EQ(Query(names[1].data()).pool, pool);
    EXPECT_EQ(Stats(pool).live_blocks, 2U);

    const std::pmr::vector<Aligned> aligned(1, pinmem::default_resource());
    EXPECT_EQ(Query(aligned.data()).pool, nullptr);
    EXPECT_EQ(Address(aligned.data()) % alignof(Aligned), 0U);
}

TEST_F(Resource, EqualsOnlyOneWithItsPoolAndItsFree) {
    const Pool pool;
    EXPECT_EQ(pinmem::resource(), *pinmem::default_resource());
    EXPECT_NE(pinmem::resource(pool), *pinmem::default_resource());
    EXPECT_NE(pinmem::basic_resource<pinmem::free_now>(), *pinmem::default_resource());
    EXPECT_NE(pinmem::resource(), *std::pmr::new_delete_resource());
}

using UniquePtr = PoolTest;

TEST_F(UniquePtr, OwnsAnObjectOrAnArrayInTheSpaceOfAPointer) {
    static_assert(sizeof(pinmem::unique_ptr<int[]>) == sizeof(int *));
    const Pool pool;
    auto pair = pinmem::make_unique<const std::pair<int, char>>(7, 'x');
    auto pooled = pinmem::allocate_unique<double>(pool, pinmem::free_now{}, 2.5);
    auto array = pinmem::make_unique_for_overwrite<Aligned[]>(3, pool);
    EXPECT_EQ(*pair, std::pair(7, 'x'));
    EXPECT_EQ(*pooled, 2.5);
    EXPECT_EQ(Query(&array[2]).base, array.get());
    EXPECT_EQ(Stats(pool).live_blocks, 2U);
    array.reset();
    EXPECT_EQ(Stats(pool).live_blocks, 1U);
}

TEST_F(UniquePtr, ZeroesAReusedArrayUnlessItIsForOverwriting) {
    std::fill_n(pinmem::make_unique<int[]>(10).get(), 10, 7);
    EXPECT_EQ(pinmem::make_unique_for_overwrite<int[]>(10)[9], 7);
    EXPECT_EQ(pinmem::make_unique<int[]>(10)[9], 0);
}

TEST_F(UniquePtr, FreesTheBlockWhenAConstructorThrows) {
    struct Throwing {
        Throwing() { throw std::runtime_error("no"); }
    };
    EXPECT_THROW(pinmem::make_unique<Throwing>(), std::runtime_error);
    EXPECT_THROW(pinmem::make_unique<Throwing[]>(2), std::runtime_error);
    EXPECT_EQ(Stats().live_blocks, 0U);
}

#ifdef PINMEM_BACKEND_HOST

TEST_F(Allocator, WaitsInsteadWhenItsStreamCannotBeFollowed) {
    int not_a_stream = 0;
    const pinmem::free_async how{reinterpret_cast<pinmem_stream>(&not_a_stream)};
    (void)pinmem::vector<int, pinmem::free_async>(10, how);
    EXPECT_EQ(Stats().live_blocks, 0U);
}

#else

using OnADevice = DevicePoolTest;

template <class Owner>
bool WaitsWhenDestroyed(Owner owner) {
    const Stream stream;
    Gate gate(stream);
    return WaitsFor(gate, [&] { const Owner dying = std::move(owner); });
}

TEST_F(OnADevice, EveryOwnerWaitsByDefault) {
    EXPECT_TRUE(WaitsWhenDestroyed(pinmem::vector<int>(10)));
    EXPECT_TRUE(WaitsWhenDestroyed(std::pmr::vector<int>(10, pinmem::default_resource())));
    EXPECT_TRUE(WaitsWhenDestroyed(pinmem::make_unique<int[]>(10)));
}

TEST_F(OnADevice, AVectorThatFollowsAStreamMayDieUnderACopy) {
    pinmem_pool *pool = FixedPool();
    const Stream stream;
    const DeviceBuffer device(kFixedBytes);
    Gate gate(stream);
    const char *data = nullptr;
    {
        const pinmem::allocator<char, pinmem::free_async> allocator(pool, {stream});
        const pinmem::vector<char, pinmem::free_async> bytes(kFixedBytes, 7, allocator);
        data = bytes.data();
        ASSERT_GPU(device.Upload(data, stream));
    }
    EXPECT_FALSE(IsHandedOut(pool, data, kFixedBytes));
    gate.Open();
    EXPECT_EQ(device.Count(7, stream), kFixedBytes);
    EXPECT_TRUE(IsHandedOut(pool, data, kFixedBytes));
}

TEST_F(OnADevice, ABlockDroppedDuringCaptureStaysAllocatedForTheGraph) {
    const Stream stream;
    auto array = pinmem::make_unique<int[]>(10, nullptr, pinmem::free_async{stream});
    int *block = array.get();
    Capture capture(stream, gpuStreamCaptureModeGlobal);
    array.reset();
    EXPECT_TRUE(capture.End());
    EXPECT_OK(pinmem_free(block));
}

#endif

}  // namespace
