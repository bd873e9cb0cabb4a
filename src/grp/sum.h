/* Adding one array of doubles to another, with the widest vectors that the CPU has. */
#ifndef PINM_GRP_SUM_H
#define PINM_GRP_SUM_H

#include <stddef.h>

/* to[i] += from[i]. The arrays are the same or do not overlap. */
typedef void pinm_sum_kernel(double *to, const double *from, size_t count);

/* The kernel with the widest vectors, of at most `bits`, that this CPU runs. */
pinm_sum_kernel *pinm_sum_choose(unsigned bits);

#endif
