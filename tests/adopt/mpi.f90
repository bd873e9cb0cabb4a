! The ranks of a split communicator, as nodes of one rank each, add one to a number of their first rank's.
program sums
    use, intrinsic :: iso_c_binding
    use mpi_f08
    use pinmem
    use pinmem_mpi
    implicit none
    type(MPI_Comm) :: reversed
    type(c_ptr) :: grp
    real(c_double), target :: total
    integer :: rank, ranks

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed)
    call ok(pinmem_grp_open_mpi(reversed%MPI_VAL, grp, pinmem_grp_options(ranks_per_node=1)))
    if (pinmem_grp_me(grp) /= ranks - 1 - rank) error stop 'the group is not on that communicator'
    if (pinmem_grp_local_rank(grp) /= 0) error stop 'the options were lost'
    call ok(pinmem_grp_set_localsize(grp, c_sizeof(total)))
    call ok(pinmem_grp_sum_reduction(grp, [1.0_c_double], 0_c_int64_t, 1_c_size_t))
    call ok(pinmem_grp_sync(grp))
    call ok(pinmem_grp_get(grp, 0_c_int64_t, c_sizeof(total), c_loc(total)))
    call ok(pinmem_grp_close(grp))
    print '(a, i0)', 'sum ', nint(total)
    call MPI_Finalize()

contains

    subroutine ok(status)
        integer, intent(in) :: status
        if (status == PINMEM_OK) return
        print '(a)', pinmem_last_error()
        error stop
    end subroutine
end program
