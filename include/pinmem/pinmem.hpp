// pinmem for C++17: a standard allocator, a std::pmr resource and an owning pointer.
//
// Each takes a Free, which says how its blocks go back. The default waits for the devices, so a container may die while
// a copy still reads it. A free that fails, as one does on a capturing stream, leaves the block allocated.
#ifndef PINMEM_PINMEM_HPP
#define PINMEM_PINMEM_HPP

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "pinmem.h"

// In a shared object these types are as visible as the library, so that containers in a plugin with its own copy never
// run another module's code. A program needs no such care, and is spared gcc's warnings about hidden members.
#if defined(__PIC__) && !defined(__PIE__)
#define PINMEM_TYPES PINMEM_API
#else
#define PINMEM_TYPES
#endif

namespace pinmem PINMEM_TYPES {

// What a failed allocation throws. what() is pinmem_last_error: the cause, the figures and the remedy.
class bad_alloc : public std::bad_alloc {
 public:
    explicit bad_alloc(pinmem_status status) noexcept : status_(status) {
        (void)std::snprintf(message_, sizeof message_, "%s", pinmem_last_error());
    }
    [[nodiscard]] const char *what() const noexcept override { return message_; }
    [[nodiscard]] pinmem_status status() const noexcept { return status_; }

 private:
    pinmem_status status_;
    char message_[512];
};

// Frees with pinmem_free.
struct free_waiting {
    void operator()(void *block) const noexcept { (void)pinmem_free(block); }
    bool operator==(free_waiting) const noexcept { return true; }
};

// Frees with pinmem_free_now.
struct free_now {
    void operator()(void *block) const noexcept { (void)pinmem_free_now(block); }
    bool operator==(free_now) const noexcept { return true; }
};

// Frees with pinmem_free_async, and waits instead if the stream cannot be followed. The stream must outlive the blocks.
// Stream 0 differs between files built with and without per-thread default streams, and so does this type.
#ifdef pinmem_free_async
inline namespace per_thread_streams {
#else
inline namespace legacy_streams {
#endif
struct free_async {
    pinmem_stream stream = nullptr;

    void operator()(void *block) const noexcept {
        const pinmem_status status = pinmem_free_async(block, stream);
        if (status != PINMEM_OK && status != PINMEM_ERR_CAPTURE) (void)pinmem_free(block);
    }
    bool operator==(free_async other) const noexcept { return stream == other.stream; }
};
}

namespace detail {

[[noreturn]] __attribute__((noinline, cold)) inline void fail(pinmem_status status) {
#ifdef __cpp_exceptions
    throw bad_alloc(status);
#else
    (void)std::fprintf(stderr, "pinmem: %s\n", bad_alloc(status).what());
    std::abort();
#endif
}

inline void *allocate(pinmem_pool *pool, std::size_t count, std::size_t size, std::size_t alignment) {
    void *block;
    const pinmem_status status = pinmem_pool_malloc_array(pool, &block, count, size, alignment);
    if (status != PINMEM_OK) fail(status);
    return block;
}

}  // namespace detail

// For standard and Thrust containers. The pool, or nullptr for the default one, must outlive the blocks.
template <class T, class Free = free_waiting>
class allocator : private Free {
 public:
    using value_type = T;
    // A block that moves to another container keeps the stream that its free must follow.
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;

    allocator() noexcept = default;
    explicit allocator(pinmem_pool *pool, Free how = {}) noexcept : Free(how), pool_(pool) {}
    allocator(Free how) noexcept : Free(how) {}
    template <class U>
    allocator(const allocator<U, Free> &other) noexcept : allocator(other.pool(), other.how_to_free()) {}

    [[nodiscard]] T *allocate(std::size_t count) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a container may hold pointers
        return static_cast<T *>(detail::allocate(pool_, count, sizeof(T), alignof(T)));
    }
    void deallocate(T *block, std::size_t) noexcept { Free::operator()(block); }

    [[nodiscard]] pinmem_pool *pool() const noexcept { return pool_; }
    [[nodiscard]] Free how_to_free() const noexcept { return *this; }

    template <class U>
    bool operator==(const allocator<U, Free> &other) const noexcept {
        return pool_ == other.pool() && how_to_free() == other.how_to_free();
    }
    template <class U>
    bool operator!=(const allocator<U, Free> &other) const noexcept {
        return !(*this == other);
    }

 private:
    pinmem_pool *pool_ = nullptr;
};

template <class T, class Free = free_waiting>
using vector = std::vector<T, allocator<T, Free>>;

// For std::pmr containers. It is thread-safe, and must outlive them.
template <class Free>
class basic_resource final : public std::pmr::memory_resource {
 public:
    basic_resource() noexcept = default;
    explicit basic_resource(pinmem_pool *pool, Free how = {}) noexcept : source_(pool, how) {}
    explicit basic_resource(Free how) noexcept : source_(how) {}

 private:
    void *do_allocate(std::size_t size, std::size_t alignment) override {
        return detail::allocate(source_.pool(), size, 1, alignment);
    }
    void do_deallocate(void *block, std::size_t, std::size_t) override { source_.how_to_free()(block); }
    [[nodiscard]] bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override {
#ifdef __cpp_rtti
        const auto *same = dynamic_cast<const basic_resource *>(&other);
        return same && source_ == same->source_;
#else
        return this == &other;
#endif
    }

    allocator<std::byte, Free> source_;
};

using resource = basic_resource<free_waiting>;

// The default pool with the waiting free. It is never destroyed, so static containers may use it.
inline resource *default_resource() noexcept {
    alignas(resource) static std::byte storage[sizeof(resource)];
    static auto *const instance = new (storage) resource;
    return instance;
}

// It runs no destructor, since a device may still be using the object. It has a T so that a pointer cannot become one
// to a base class, which need not be at the block's start.
template <class T, class Free = free_waiting>
struct deleter : private Free {
    deleter(Free how = {}) noexcept : Free(how) {}
    void operator()(std::remove_extent_t<T> *block) const noexcept {
        static_assert(std::is_trivially_destructible_v<std::remove_extent_t<T>>,
                      "pinmem::unique_ptr runs no destructor; use pinmem::vector for this type");
        Free::operator()(const_cast<void *>(static_cast<const volatile void *>(block)));
    }
};

// Owns a T, or the elements of a T[].
template <class T, class Free = free_waiting>
using unique_ptr = std::unique_ptr<T, deleter<T, Free>>;

namespace detail {

template <class T, class Free, class Construct>
unique_ptr<T, Free> own(std::size_t count, pinmem_pool *pool, Free how, Construct construct) {
    using Element = std::remove_cv_t<std::remove_extent_t<T>>;
    Element *block = allocator<Element>(pool).allocate(count);
    unique_ptr<T, Free> owner(block, how);  // first, in case a constructor throws
    construct(block, count);
    return owner;
}

template <class T>
using if_array = std::enable_if_t<std::is_array_v<T> && std::extent_v<T> == 0, int>;
template <class T>
using if_single = std::enable_if_t<!std::is_array_v<T>, int>;

}  // namespace detail

// One T, made from the arguments, in this pool and freed in this way.
template <class T, class Free, class... Arguments, detail::if_single<T> = 0>
unique_ptr<T, Free> allocate_unique(pinmem_pool *pool, Free how, Arguments &&...arguments) {
    return detail::own<T>(1, pool, how,
                          [&](void *block, std::size_t) { ::new (block) T(std::forward<Arguments>(arguments)...); });
}

// One T, made from the arguments.
template <class T, class... Arguments, detail::if_single<T> = 0>
unique_ptr<T> make_unique(Arguments &&...arguments) {
    return pinmem::allocate_unique<T>(nullptr, free_waiting{}, std::forward<Arguments>(arguments)...);
}

// make_unique<float[]>(count): value-initialised elements, so numbers are zero.
template <class T, class Free = free_waiting, detail::if_array<T> = 0>
unique_ptr<T, Free> make_unique(std::size_t count, pinmem_pool *pool = nullptr, Free how = {}) {
    return detail::own<T>(count, pool, how,
                          [](auto *block, std::size_t n) { std::uninitialized_value_construct_n(block, n); });
}

// The same, but default-initialised: the bytes of numbers are not touched.
template <class T, class Free = free_waiting, detail::if_array<T> = 0>
unique_ptr<T, Free> make_unique_for_overwrite(std::size_t count, pinmem_pool *pool = nullptr, Free how = {}) {
    return detail::own<T>(count, pool, how,
                          [](auto *block, std::size_t n) { std::uninitialized_default_construct_n(block, n); });
}

}  // namespace pinmem PINMEM_TYPES

#endif
