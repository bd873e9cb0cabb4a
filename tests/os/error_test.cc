#include <set>
#include <string>
#include <thread>

#include "tests/support/faults.h"
#include "tests/support/status.h"

extern "C" {
#include "src/os/error.h"
}

TEST(Error, EveryStatusHasItsOwnDescription) {
    std::set<std::string> texts;
    for (int status = PINMEM_OK; status <= PINMEM_ERR_UNSUPPORTED + 1; status++) {
        EXPECT_TRUE(texts.insert(pinmem_strerror(static_cast<pinmem_status>(status))).second) << status;
    }
}

TEST(Error, EachThreadHasItsOwnMessage) {
    pinm_error_set("outer %d", 1);
    std::thread([] {
        EXPECT_STREQ(pinmem_last_error(), "");
        pinm_error_set("inner");
        EXPECT_STREQ(pinmem_last_error(), "inner");
    }).join();
    EXPECT_STREQ(pinmem_last_error(), "outer 1");
}

TEST(Error, AMessageCanQuoteTheLastOne) {
    pinm_error_set("cause");
    pinm_error_set("context: %s", pinmem_last_error());
    EXPECT_STREQ(pinmem_last_error(), "context: cause");
}

TEST(Error, ThereIsAMessageEvenWithNoMemoryForOne) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which no thread has left a buffer
    EXPECT_EXIT(
        {
            FailNthAllocation fault(0);
            pinm_error_set("lost");
            _exit(std::fputs(pinmem_last_error(), stderr) < 0);
        },
        testing::ExitedWithCode(0), "out of ordinary memory");
}

TEST(Error, SizesReadAsPeopleWriteThem) {
    EXPECT_STREQ(PINM_SIZE(0), "0 B");
    EXPECT_STREQ(PINM_SIZE(1023), "1023 B");
    EXPECT_STREQ(PINM_SIZE(3 << 29), "1.5 GiB");
    EXPECT_STREQ(PINM_SIZE(UINT64_MAX), "16 EiB");
}
