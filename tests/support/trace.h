// Runs code in a fresh process with PINMEM_TRACE set, and reads the trace back with a strict JSON parser.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#if __has_include(<jsoncpp/json/json.h>)  // Debian's place for it
#include <jsoncpp/json/json.h>
#else
#include <json/json.h>
#endif

// A path of this test's own.
inline std::string TracePath(const std::string &suffix = "") {
    return testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + suffix;
}

// The library reads the variable once, so `body` runs in a new copy of this program, which must exit with 0.
inline void RunTraced(const std::string &path, const std::function<void()> &body) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(
        {
            setenv("PINMEM_TRACE", path.c_str(), 1);
            body();
            std::exit(testing::Test::HasFailure());
        },
        testing::ExitedWithCode(0), "");
}

// Runs `body`, and waits for every process that it leaves behind: each inherits a pipe.
inline void AwaitingSurvivors(const std::function<void()> &body) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    body();
    close(ends[1]);
    char byte;
    EXPECT_EQ(read(ends[0], &byte, 1), 0);
    close(ends[0]);
}

// Forks a child that waits for this process to end, runs `body` and exits.
inline void ForkASurvivor(const std::function<void()> &body) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    if (fork() != 0) return;
    alarm(10);
    close(ends[1]);
    char byte;
    if (read(ends[0], &byte, 1) == 0) body();
    std::exit(0);
}

// Does what a program does when it closes descriptors that it did not open: the one for `path` becomes that of `other`.
inline int TakeOverDescriptor(const std::string &path, const std::string &other) {
    for (int fd = 0; fd < 1024; fd++) {
        std::error_code closed;
        if (!std::filesystem::equivalent("/proc/self/fd/" + std::to_string(fd), path, closed)) continue;
        return dup2(open(other.c_str(), O_RDWR), fd);
    }
    return -1;
}

// The events whose "ph" is one of `phases`, in the file's order.
inline std::vector<Json::Value> ReadTrace(const std::string &path, const std::string &phases = "CXibe") {
    Json::CharReaderBuilder reader;
    Json::CharReaderBuilder::strictMode(&reader.settings_);
    std::ifstream file(path);
    Json::Value root;
    std::string errors;
    EXPECT_TRUE(Json::parseFromStream(reader, file, &root, &errors)) << path << ": " << errors;
    std::vector<Json::Value> events;
    for (const Json::Value &event : root["traceEvents"]) {
        if (phases.contains(event["ph"].asString())) events.push_back(event);
    }
    return events;
}
