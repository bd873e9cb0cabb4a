/* A MemoryGrp over an MPI communicator, on any number of machines. Link libpinmem_mpi as well as libpinmem. Every call
 * but the open is in <pinmem/grp.h>.
 *
 * The group's calls count as MPI calls. Below MPI_THREAD_SERIALIZED, a group on several nodes gives UNSUPPORTED on any
 * thread but MPI's main one. Close the group before MPI_Finalize. */
#ifndef PINMEM_GRP_MPI_H
#define PINMEM_GRP_MPI_H

#include <mpi.h>

#include "grp.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The options may grow. These take their size from the inline functions below, which are the ones to call. */
PINMEM_API pinmem_status pinmem_grp_open_mpi_sized(MPI_Comm comm, const pinmem_grp_options *options, size_t size,
                                                   pinmem_grp **grp);
PINMEM_API pinmem_status pinmem_grp_open_mpi_fortran_sized(MPI_Fint comm, const pinmem_grp_options *options,
                                                           size_t size, pinmem_grp **grp);

/* Collective over an intracommunicator, whose ranks become the group's. The group works on a duplicate of it, so it may
 * be freed, or used for other groups. UNSUPPORTED while MPI is not running. */
static inline pinmem_status pinmem_grp_open_mpi(MPI_Comm comm, const pinmem_grp_options *options, pinmem_grp **grp) {
    return pinmem_grp_open_mpi_sized(comm, options, sizeof *options, grp);
}

/* The same for a communicator as Fortran has it: an integer, or the MPI_VAL of a type(MPI_Comm). */
static inline pinmem_status pinmem_grp_open_mpi_fortran(MPI_Fint comm, const pinmem_grp_options *options,
                                                        pinmem_grp **grp) {
    return pinmem_grp_open_mpi_fortran_sized(comm, options, sizeof *options, grp);
}

#ifdef __cplusplus
}
#endif
#endif
