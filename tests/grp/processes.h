// Ranks as forked processes.
#pragma once

#include <gtest/gtest.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <new>
#include <random>
#include <string>
#include <vector>

// Tests in different sandboxes get the same process ids.
inline std::string FreshName() {
    return "test " + std::to_string(std::random_device()());
}

// A value that forked processes share.
template <class T>
class Shared {
 public:
    Shared() : value_(new (mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) T()) {}
    Shared(const Shared &) = delete;
    Shared &operator=(const Shared &) = delete;
    ~Shared() { munmap(value_, sizeof(T)); }
    T &operator*() const { return *value_; }
    T *operator->() const { return value_; }

 private:
    T *value_;
};

// Runs the body in a child. The test fails if the body fails or hangs, unless the child is killed.
class Child {
 public:
    explicit Child(const std::function<void()> &body) {
        std::fflush(nullptr);
        if ((pid_ = fork()) != 0) return;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(50);
        body();
        std::fflush(nullptr);
        _exit(testing::Test::HasFailure());
    }
    Child(Child &&other) noexcept : pid_(other.pid_) { other.pid_ = 0; }
    Child &operator=(Child &&) = delete;
    ~Child() { Wait(); }

    void Wait() {
        int status = 0;
        if (pid_ > 0) waitpid(pid_, &status, 0);
        EXPECT_EQ(status, 0) << "a child failed, crashed or hung";
        pid_ = 0;
    }

    void Kill() {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
        pid_ = 0;
    }

    [[nodiscard]] pid_t pid() const { return pid_; }

 private:
    pid_t pid_;
};

inline std::vector<Child> Children(int count, const std::function<void(int)> &body) {
    std::vector<Child> children;
    children.reserve(count);
    for (int i = 0; i < count; i++) children.emplace_back([&] { body(i); });
    return children;
}
