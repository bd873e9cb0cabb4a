/* Each rank adds one to a number of rank 0's. */
#include <pinmem/grp_mpi.h>

#include "expect.h"

int main(int argc, char **argv) {
    pinmem_grp *grp;
    double one = 1, sum = 0;
    MPI_Init(&argc, &argv);
    EXPECT(!pinmem_grp_open_mpi(MPI_COMM_WORLD, NULL, &grp) && !pinmem_grp_set_localsize(grp, sizeof sum));
    EXPECT(!pinmem_grp_sum_reduction(grp, &one, 0, 1) && !pinmem_grp_sync(grp));
    EXPECT(!pinmem_grp_get(grp, 0, sizeof sum, &sum) && !pinmem_grp_close(grp));
    printf("sum %g\n", sum);
    return MPI_Finalize();
}
