/* Anonymous memory on huge pages. It compiles as strict C11, where the C library hides what Linux adds to POSIX. */
#ifndef PINMEM_BACKENDS_HOST_MAP_H
#define PINMEM_BACKENDS_HOST_MAP_H

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <pinmem/backend.h>

#ifndef MADV_HUGEPAGE
#include <asm/mman.h>
#endif

#ifdef __cplusplus
extern "C"
#endif
    int pinmem_host_madvise(void *start, size_t size, int advice) __asm__("madvise");

static inline size_t pinmem_host_page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* What one page of page-table entries maps: 2 MiB over 4 KiB pages. */
static inline size_t pinmem_host_huge_page_size(void) {
    return pinmem_host_page_size() / sizeof(uint64_t) * pinmem_host_page_size();
}

/* Maps lead + size bytes, both whole pages, and returns the address after the lead, or NULL. From there on the memory
 * is on huge pages as far as they fit, unless the flags hold PINMEM_NO_HUGE_PAGES. No page is touched. */
static inline char *pinmem_host_map(size_t lead, size_t size, unsigned flags) {
    size_t page = pinmem_host_page_size();
    size_t huge = pinmem_host_huge_page_size();
    size_t alignment = size >= huge && !(flags & PINMEM_NO_HUGE_PAGES) ? huge : page;
    size_t spare = alignment - page;
    char *base = (char *)mmap(NULL, lead + size + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) return NULL;

    size_t before = -((uintptr_t)base + lead) & (alignment - 1);
    char *start = base + before + lead;
    if (before) munmap(base, before);
    if (before < spare) munmap(start + size, spare - before);
    /* Only advice: a kernel without huge pages refuses it, and the memory is as good. */
    (void)pinmem_host_madvise(start, size, alignment == huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return start;
}

#endif
