#include "src/os/checker.h"

#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers' names */
#pragma GCC visibility push(default)
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);
__attribute__((weak)) void __lsan_unregister_root_region(const void *start, size_t size);
__attribute__((weak)) void __tsan_mutex_pre_lock(void *mutex, unsigned flags);
__attribute__((weak)) void __tsan_mutex_post_lock(void *mutex, unsigned flags, int recursion);
#pragma GCC visibility pop
/* NOLINTEND(bugprone-reserved-identifier) */

/* Valgrind's client requests, whose numbers and calling sequence are a stable ABI. */
enum {
    CHECKER_POOL_CREATE = 0x1303,
    CHECKER_POOL_ALLOC = 0x1305,
    CHECKER_POOL_FREE = 0x1306,
    CHECKER_POOL_EXISTS = 0x130a,
    CHECKER_MAKE_NO_ACCESS = 0x4d430000,
    CHECKER_MAKE_DEFINED = 0x4d430002,
};

/* Gives 0 on a real processor, where the instructions change nothing. */
static uintptr_t checker_valgrind(uintptr_t request, const void *first, uintptr_t second, uintptr_t third) {
    volatile uintptr_t words[6] = {request, (uintptr_t)first, second, third};
#if defined(__x86_64__)
    uintptr_t answer = 0;
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                     : "+d"(answer)
                     : "a"(words)
                     : "cc", "memory");
    return answer;
#elif defined(__aarch64__)
    register uintptr_t answer __asm__("x3") = 0;
    register volatile uintptr_t *arguments __asm__("x4") = words;
    __asm__ volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
                     : "+r"(answer)
                     : "r"(arguments)
                     : "cc", "memory");
    return answer;
#else
    return words[5];
#endif
}

static char checker_pool; /* its address names the one Valgrind pool */

bool pinm_checker_start(void) {
    /* Only Memcheck answers this request, so Valgrind's profilers see the pool as it normally runs. */
    bool memcheck = checker_valgrind(CHECKER_MAKE_DEFINED, &checker_pool, 1, 0) != 0;
    /* Blocks start out defined, because Valgrind cannot see a device write to them. */
    if (memcheck && !checker_valgrind(CHECKER_POOL_EXISTS, &checker_pool, 0, 0)) {
        checker_valgrind(CHECKER_POOL_CREATE, &checker_pool, 0, true);
    }
    return memcheck || __asan_poison_memory_region;
}

void pinm_checker_add_chunk(void *start, size_t size) {
    if (__asan_poison_memory_region) __asan_poison_memory_region(start, size);
    /* A block may hold the only pointer to something from malloc. */
    if (__lsan_register_root_region) __lsan_register_root_region(start, size);
    checker_valgrind(CHECKER_MAKE_NO_ACCESS, start, size, 0);
}

void pinm_checker_remove_chunk(void *start, size_t size) {
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(start, size);
    if (__lsan_unregister_root_region) __lsan_unregister_root_region(start, size);
    checker_valgrind(CHECKER_MAKE_DEFINED, start, size, 0);
}

void pinm_checker_add_block(void *start, size_t size) {
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(start, size);
    checker_valgrind(CHECKER_POOL_ALLOC, &checker_pool, (uintptr_t)start, size);
}

void pinm_checker_remove_block(void *start, size_t size) {
    if (__asan_poison_memory_region) __asan_poison_memory_region(start, size);
    checker_valgrind(CHECKER_POOL_FREE, &checker_pool, (uintptr_t)start, 0);
}

void pinm_checker_inherit_mutex(void *mutex) {
    const unsigned try_lock = 1U << 4; /* __tsan_mutex_try_lock */
    if (!__tsan_mutex_pre_lock) return;
    __tsan_mutex_pre_lock(mutex, try_lock);
    __tsan_mutex_post_lock(mutex, try_lock, 0);
}
