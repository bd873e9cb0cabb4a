/* The macros that generate the typed allocators, for typed.h and direct.h. Not a public interface. */
#ifndef PINMEM_FAMILY_H
#define PINMEM_FAMILY_H

#include <stddef.h>
#include <stdint.h>

#include "status.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */

/* `allocate` is called as allocate(void **ptr, count, size, alignment). */
#define PINMEM_FAMILY_BODY(T, allocate)                                                         \
    {                                                                                           \
        void *block = NULL;                                                                     \
        pinmem_status status = allocate(ptr ? &block : NULL, count, sizeof(T), __alignof__(T)); \
        if (ptr) *ptr = (T *)block;                                                             \
        return status;                                                                          \
    }

#define PINMEM_FAMILY_MEMBER(name, T, allocate) \
    static inline __attribute__((unused)) pinmem_status name(T **ptr, size_t count) PINMEM_FAMILY_BODY(T, allocate)

/* A complex number is a C99 complex or a struct, as std::complex and the vendors' types are, the size of two reals. */
#ifdef __cplusplus
#define PINMEM_FAMILY_COMPLEX(name, Real, allocate)                                  \
    template <class T>                                                               \
    static inline pinmem_status name(T **ptr, size_t count) {                        \
        static_assert(pinmem_is_compound<T>::value && sizeof(T) == 2 * sizeof(Real), \
                      #name " takes a pointer to a complex " #Real);                 \
        PINMEM_FAMILY_BODY(T, allocate)                                              \
    }
template <class T>
struct pinmem_is_compound {
    static constexpr bool value = __is_class(T);
};
__extension__ typedef float _Complex pinmem_c99_float_complex;
__extension__ typedef double _Complex pinmem_c99_double_complex;
template <>
struct pinmem_is_compound<pinmem_c99_float_complex> {
    static constexpr bool value = true;
};
template <>
struct pinmem_is_compound<pinmem_c99_double_complex> {
    static constexpr bool value = true;
};
#else
#define PINMEM_FAMILY_COMPLEX(name, Real, allocate) PINMEM_FAMILY_MEMBER(name, Real _Complex, allocate)

/* C has no overloads, so a macro of the function's name checks the type. GCC's class 9 is complex, and 12 a struct. */
#define PINMEM_FAMILY_COMPLEX_CALL(Real, allocate, ptr, count)                                               \
    ((void)sizeof(struct {                                                                                   \
         _Static_assert((__builtin_classify_type(**(ptr)) == 9 || __builtin_classify_type(**(ptr)) == 12) && \
                            sizeof **(ptr) == 2 * sizeof(Real),                                              \
                        "this allocator takes a pointer to a complex " #Real);                               \
         char checked;                                                                                       \
     }),                                                                                                     \
     allocate((void **)(ptr), count, sizeof **(ptr), __alignof__(**(ptr))))
#endif

#define PINMEM_FAMILY(prefix, allocate)                      \
    PINMEM_FAMILY_MEMBER(prefix##smalloc, float, allocate)   \
    PINMEM_FAMILY_MEMBER(prefix##dmalloc, double, allocate)  \
    PINMEM_FAMILY_COMPLEX(prefix##cmalloc, float, allocate)  \
    PINMEM_FAMILY_COMPLEX(prefix##zmalloc, double, allocate) \
    PINMEM_FAMILY_MEMBER(prefix##imalloc, int, allocate)     \
    PINMEM_FAMILY_MEMBER(prefix##index_malloc, int32_t, allocate)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
