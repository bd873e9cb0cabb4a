! Opens a group on an MPI communicator. It is a module of its own, so that only its users need libpinmem_mpi.
module pinmem_mpi
    use, intrinsic :: iso_c_binding
    use pinmem, only: pinmem_grp_options
    implicit none
    private
    public :: pinmem_grp_open_mpi

    interface
        integer(c_int) function c_grp_open_mpi(comm, options, bytes, grp) &
            bind(c, name='pinmem_grp_open_mpi_fortran_sized')
            import
            integer(c_int), value :: comm
            type(pinmem_grp_options), intent(in) :: options
            integer(c_size_t), value :: bytes
            type(c_ptr), intent(out) :: grp
        end function
    end interface

contains

    ! With mpi_f08, pass comm%MPI_VAL.
    integer(c_int) function pinmem_grp_open_mpi(comm, grp, options) result(status)
        integer(c_int), intent(in) :: comm
        type(c_ptr), intent(out) :: grp
        type(pinmem_grp_options), intent(in), optional :: options
        type(pinmem_grp_options) :: chosen
        if (present(options)) chosen = options
        status = c_grp_open_mpi(comm, chosen, c_sizeof(chosen), grp)
    end function
end module
