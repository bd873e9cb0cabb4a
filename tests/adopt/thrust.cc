// Thrust's containers and temporary storage on pinmem's allocator. It runs with Thrust's device system set to the CPU.
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <pinmem/pinmem.hpp>

#include "expect.h"

int main() {
    pinmem_pool *pool = nullptr;
    pinmem_block_info info{};
    pinmem_stats stats{};
    EXPECT(pinmem_pool_create(nullptr, &pool) == PINMEM_OK);
    {
        thrust::host_vector<int, pinmem::allocator<int>> staged(1000);
        thrust::sequence(staged.begin(), staged.end(), 1000, -1);
        staged.push_back(0);
        EXPECT(pinmem_query(&staged.back(), &info) == PINMEM_OK && info.base == staged.data());

        const thrust::device_vector<int> device = staged;
        using Ordered = pinmem::allocator<int, pinmem::free_async>;
        thrust::host_vector<int, Ordered> back(device.size(), Ordered(pinmem::free_async{nullptr}));
        thrust::copy(device.begin(), device.end(), back.begin());

        thrust::sort(thrust::host(pinmem::allocator<char>(pool)), back.begin(), back.end());
        EXPECT(back[0] == 0 && back[1000] == 1000);
    }
    EXPECT(pinmem_pool_stats(pool, &stats) == PINMEM_OK && stats.pin_calls > 0);
    EXPECT(pinmem_shutdown() == PINMEM_OK);
}
