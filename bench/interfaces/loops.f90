! The loops of loop.h, through the Fortran module.
integer(c_int) function fortran_rank_1(counts, n) result(status) bind(c)
    use, intrinsic :: iso_c_binding
    use pinmem
    implicit none
    integer(c_int32_t), value :: n
    integer(c_int32_t), intent(in) :: counts(n)
    real(c_double), pointer :: array(:)
    integer :: i
    status = PINMEM_OK
    do i = 1, n
        status = pinmem_malloc(array, counts(i))
        if (status == PINMEM_OK) status = pinmem_free_now(array)
        if (status /= PINMEM_OK) return
    end do
end function

integer(c_int) function fortran_rank_3(counts, n) result(status) bind(c)
    use, intrinsic :: iso_c_binding
    use pinmem
    implicit none
    integer(c_int32_t), value :: n
    integer(c_int32_t), intent(in) :: counts(n)
    real(c_double), pointer :: array(:, :, :)
    integer :: i
    status = PINMEM_OK
    do i = 1, n
        status = pinmem_malloc(array, counts(i)/4, 2, 2)
        if (status == PINMEM_OK) status = pinmem_free_now(array)
        if (status /= PINMEM_OK) return
    end do
end function

integer(c_int) function fortran_bounds(counts, n) result(status) bind(c)
    use, intrinsic :: iso_c_binding
    use pinmem
    implicit none
    integer(c_int32_t), value :: n
    integer(c_int32_t), intent(in) :: counts(n)
    real(c_double), pointer :: array(:, :, :)
    integer :: i
    status = PINMEM_OK
    do i = 1, n
        status = pinmem_malloc(array, [counts(i)/4, 1, 0], [1, 0, -1])
        if (status == PINMEM_OK) status = pinmem_free_now(array)
        if (status /= PINMEM_OK) return
    end do
end function
