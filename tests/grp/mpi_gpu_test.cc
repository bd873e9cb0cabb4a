// Copies of other nodes' bytes, on a real GPU runtime or a simulated one.
#include <pinmem/alloc.h>

#include <cstring>

#include "tests/gpu/devices.h"
#include "tests/grp/ranks_mpi.h"

namespace {

class Staging : public DeviceTest {};

// There is room for one copy, so the second obtain has to wait for the upload from the first.
TEST_F(Staging, ACopyIsPinnedAndIsNotReusedUnderARecordedStream) {
    static constexpr size_t kBytes = 600 * kKiB;
    pinmem_grp_options options = {};
    options.staging_bytes = kMiB;
    OnRanksWith(2 * kBytes, options, [](pinmem_grp *grp, int me) {
        std::memset(pinmem_grp_localdata(grp), 1 + me, kBytes);
        EXPECT_OK(pinmem_grp_sync(grp));
        const uint64_t at = pinmem_grp_offset(grp, 3 - me);
        Stream stream;
        DeviceBuffer buffer(kBytes);
        const void *copy;
        ASSERT_OK(pinmem_grp_obtain_readonly(grp, at, kBytes, &copy));
        EXPECT_TRUE(IsPinned(copy));
        EXPECT_GPU(buffer.Upload(copy, stream));
        EXPECT_OK(pinmem_record_stream(copy, stream));
        EXPECT_OK(pinmem_grp_release_readonly(grp, copy, at, kBytes));
        ASSERT_OK(pinmem_grp_obtain_readonly(grp, at + kBytes, kBytes, &copy));
        EXPECT_OK(pinmem_grp_release_readonly(grp, copy, at + kBytes, kBytes));
        EXPECT_EQ(buffer.Count(4 - me, stream), kBytes);
    });
}

}  // namespace
