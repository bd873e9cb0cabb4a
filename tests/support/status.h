// Assertions on a pinmem_status, which show the library's message when they fail.
#pragma once

#include <gtest/gtest.h>
#include <pinmem/status.h>

#include <cstring>

// Whether a call gave this status, with a message that holds `words`.
inline testing::AssertionResult HasStatus(pinmem_status got, pinmem_status wanted, const char *words = "") {
    if (got == wanted && std::strstr(pinmem_last_error(), words)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "wanted \"" << pinmem_strerror(wanted) << "\" saying \"" << words
                                       << "\", got \"" << pinmem_strerror(got) << "\": " << pinmem_last_error();
}

#define ASSERT_OK(call) ASSERT_TRUE(HasStatus(call, PINMEM_OK))
#define EXPECT_OK(call) EXPECT_TRUE(HasStatus(call, PINMEM_OK))
#define EXPECT_FAILS(call, status, words) EXPECT_TRUE(HasStatus(call, status, words))
