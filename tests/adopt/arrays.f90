! The Fortran module's arrays, pools and group. It leaks one array, for the report to name.
program arrays
    use, intrinsic :: iso_c_binding
    use pinmem
    implicit none

    call keeps_bounds_at_any_rank
    call serves_every_type
    call frees_in_three_ways
    call takes_empty_arrays
    call refuses_bad_bounds_and_pointers
    call obeys_a_pool
    call runs_a_group
    call ok(pinmem_shutdown(), 'nothing is left live')
    call leak
    print '(4a)', 'fortran ', pinmem_version(), ' ', pinmem_backend_name()

contains

    subroutine expect(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        if (condition) return
        print '(4a)', 'failed: ', what, '; the last error is: ', pinmem_last_error()
        error stop
    end subroutine

    subroutine ok(status, what)
        integer, intent(in) :: status
        character(*), intent(in) :: what
        call expect(status == PINMEM_OK, what)
    end subroutine

    subroutine fails(status, wanted, words)
        integer, intent(in) :: status, wanted
        character(*), intent(in) :: words
        call expect(status == wanted, 'the status '//pinmem_strerror(wanted))
        call expect(index(pinmem_last_error(), words) > 0, 'a message with '//words)
    end subroutine

    integer(c_size_t) function live_bytes()
        type(pinmem_stats) :: stats
        call ok(pinmem_pool_stats(c_null_ptr, stats), 'stats')
        live_bytes = stats%live_bytes
    end function

    ! Whether the one live array has room for these bytes, and not for twice as many.
    subroutine expect_live(bytes)
        integer, intent(in) :: bytes
        integer(c_size_t) :: live
        live = live_bytes()
        call expect(live >= bytes .and. live < 2*bytes, 'the size of the block')
    end subroutine

    subroutine keeps_bounds_at_any_rank
        integer, pointer, contiguous :: grid(:, :, :)
        integer, pointer :: flat(:), deep(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)
        integer :: i
        call ok(pinmem_malloc(grid, [3, 0, 12], lower=[-1, 0, 10]), 'rank 3')
        call expect(all(lbound(grid) == [-1, 0, 10]) .and. all(ubound(grid) == [3, 0, 12]), 'bounds')
        grid = reshape([(i, i=1, 15)], shape(grid))
        call c_f_pointer(c_loc(grid), flat, [15])
        call expect(grid(0, 0, 11) == 7 .and. flat(7) == 7, 'column-major order')
        call ok(pinmem_free(grid), 'free')

        call ok(pinmem_malloc(flat, [2_c_int64_t**40 + 9], [2_c_int64_t**40]), '64-bit bounds')
        call expect(size(flat) == 10 .and. lbound(flat, 1, c_int64_t) == 2_c_int64_t**40, '64-bit bounds kept')
        call ok(pinmem_free(flat), 'free')

        call ok(pinmem_malloc(deep, [(i + 1, i=1, 15)], [(i, i=1, 15)]), 'rank 15')
        call expect(all(lbound(deep) == [(i, i=1, 15)]) .and. size(deep) == 2**15, 'bounds at rank 15')
        call expect_live(4*2**15)
        call ok(pinmem_free(deep), 'free')
    end subroutine

    subroutine serves_every_type
        real, pointer :: s(:)
        double precision, pointer :: d(:, :)
        complex, pointer :: c(:)
        complex(c_double_complex), pointer :: z(:)
        integer(c_int8_t), pointer :: b(:)
        integer(c_int64_t), pointer :: l(:)
        type(c_ptr) :: address
        call ok(pinmem_malloc(s, [1000]), 'real'); call expect_live(4000); call ok(pinmem_free(s), 'real')
        call ok(pinmem_malloc(c, [1000]), 'complex'); call expect_live(8000); call ok(pinmem_free(c), 'complex')
        call ok(pinmem_malloc(z, 1000_c_int64_t), 'z'); call expect_live(16000); call ok(pinmem_free(z), 'z')
        call ok(pinmem_malloc(b, [1000]), 'int8'); call expect_live(1000); call ok(pinmem_free(b), 'int8')
        call ok(pinmem_malloc(l, [1000]), 'int64'); call expect_live(8000); call ok(pinmem_free(l), 'int64')
        call ok(pinmem_malloc(d, 50, 20), 'double'); call expect_live(8000)
        call expect(all(lbound(d) == 1) .and. all(ubound(d) == [50, 20]), 'bounds start at 1')
        call ok(pinmem_free(d), 'double')
        call ok(pinmem_malloc(address, 1000_c_size_t), 'bytes'); call expect_live(1000)
        call ok(pinmem_free(address), 'bytes')
        call expect(.not. c_associated(address), 'a freed address is null')
    end subroutine

    subroutine frees_in_three_ways
        real, pointer :: a(:), b(:)
        call ok(pinmem_malloc(a, [10]), 'a')
        call ok(pinmem_malloc(b, [10]), 'b')
        call ok(pinmem_record_stream(c_loc(a(5)), c_null_ptr), 'record')
        call ok(pinmem_free_now(a), 'free_now')
        call fails(pinmem_free_async(b, pinmem_stream(64_c_intptr_t)), PINMEM_ERR_UNSUPPORTED, 'stream')
        call expect(associated(b), 'a failed free leaves the array')
        call ok(pinmem_free_async(b, pinmem_stream(0_c_intptr_t)), 'free_async')
        call expect(.not. associated(a) .and. .not. associated(b), 'a freed array is null')
        call ok(pinmem_free(a), 'freeing a null array')
        call expect(live_bytes() == 0, 'both are freed')
    end subroutine

    subroutine takes_empty_arrays
        real, pointer :: a(:, :)
        call ok(pinmem_malloc(a, [huge(0_c_int64_t), -5_c_int64_t], [1_c_int64_t, 3_c_int64_t]), 'empty')
        call expect(size(a, 2) == 0, 'it is empty')
        call ok(pinmem_free(a), 'freeing it')
        call ok(pinmem_malloc(a, -3, -3), 'empty twice')
        call expect(size(a) == 0 .and. all(ubound(a) == 0), 'two negative extents make no elements')
        call ok(pinmem_free(a), 'freeing it')
        call expect(live_bytes() == 0, 'it is freed')
    end subroutine

    subroutine refuses_bad_bounds_and_pointers
        integer(c_int64_t), parameter :: widest = huge(0_c_int64_t)
        real, pointer :: a(:, :), tail(:, :)
        type(c_ptr) :: address
        call fails(pinmem_malloc(a, [2, 3, 4]), PINMEM_ERR_ARGUMENT, 'rank 2')
        call fails(pinmem_malloc(a, [2, 3], [0]), PINMEM_ERR_ARGUMENT, 'each dimension')
        call fails(pinmem_malloc(a, [2_c_int64_t**31, 2_c_int64_t**31]), PINMEM_ERR_ARGUMENT, 'check the bounds')
        call fails(pinmem_malloc(a, [2**24, 2**24]), PINMEM_ERR_LIMIT, '1 PiB')
        call fails(pinmem_malloc(a, [widest, 1_c_int64_t], [-widest, 1_c_int64_t]), PINMEM_ERR_ARGUMENT, 'overflow')
        call fails(pinmem_malloc(a, widest, widest), PINMEM_ERR_ARGUMENT, 'overflow')
        call fails(pinmem_malloc(address, -1_c_size_t), PINMEM_ERR_ARGUMENT, '-1 bytes')
        call expect(.not. associated(a), 'null after a failure')

        call ok(pinmem_malloc(a, [4, 4]), 'a')
        tail => a(:, 2:)
        call fails(pinmem_free(tail), PINMEM_ERR_INVALID_PTR, '16 bytes into a block')
        call ok(pinmem_free(a), 'a')
        allocate (a(2, 2))
        call fails(pinmem_free(a), PINMEM_ERR_INVALID_PTR, 'another allocator')
        call ok(pinmem_pin(c_loc(a), 16_c_size_t), 'pin')
        call ok(pinmem_unpin(c_loc(a), 16_c_size_t), 'unpin')
        deallocate (a)
    end subroutine

    subroutine obeys_a_pool
        character(20), parameter :: padded = 'halo'
        type(c_ptr) :: pool
        type(pinmem_stats) :: stats
        real, pointer :: a(:)
        call fails(pinmem_pool_create(pool, flags=4096), PINMEM_ERR_ARGUMENT, 'flags')
        call fails(pinmem_pool_create(pool, numa_nodes=2_c_int64_t**62), PINMEM_ERR_ARGUMENT, 'node')
        call ok(pinmem_pool_create(pool, padded, 2_c_size_t**20, 2_c_size_t**19, PINMEM_NO_HUGE_PAGES), 'create')
        call fails(pinmem_malloc(a, [2**20], pool=pool), PINMEM_ERR_LIMIT, '"halo"')
        call ok(pinmem_malloc(a, 100, pool), 'in the pool')
        call ok(pinmem_pool_stats(pool, stats), 'stats')
        call expect(stats%live_blocks == 1 .and. stats%pinned_bytes == 2**19 .and. stats%limit_bytes == 2**20 .and. &
                    stats%pin_calls == 1, 'the stats')
        call ok(pinmem_free(a), 'free')
        call ok(pinmem_pool_trim(pool, 0_c_size_t), 'trim')
        call ok(pinmem_pool_destroy(pool), 'destroy')
    end subroutine

    subroutine runs_a_group
        integer(c_int64_t), parameter :: second = 8
        integer(c_size_t), parameter :: two = 16
        type(c_ptr) :: grp, data
        real(c_double), target :: pair(2)
        real(c_double), pointer :: local(:), held(:)
        integer(c_int64_t) :: ticket
        call fails(pinmem_grp_open('fortran', 0, 2, grp, pinmem_grp_options(join_timeout_ms=10)), PINMEM_ERR_TIMEOUT, '')
        call ok(pinmem_grp_open_env('fortran', grp), 'open')
        call ok(pinmem_grp_set_localsize(grp, 32_c_size_t), 'set_localsize')
        call expect(all([pinmem_grp_me(grp), pinmem_grp_n(grp), pinmem_grp_local_rank(grp), &
                         pinmem_grp_owner(grp, 32_c_int64_t)] == [0, 1, 0, -1]), 'the ranks')
        call expect(all([pinmem_grp_localsize(grp), pinmem_grp_size(grp, 0), pinmem_grp_offset(grp, 1), &
                         pinmem_grp_totalsize(grp)] == 32), 'the sizes')

        pair = [1, 2]
        call ok(pinmem_grp_put(grp, second, two, c_loc(pair)), 'put')
        call ok(pinmem_grp_sum_reduction(grp, pair, 2_c_int64_t, 2_c_size_t), 'sum')
        call ok(pinmem_grp_sum_reduction_on_node(grp, pair, 0_c_size_t, 1_c_size_t, -1), 'sum on node')
        call ok(pinmem_grp_obtain_readwrite(grp, second, two, data), 'readwrite')
        call c_f_pointer(data, held, [2])
        held = 10*held
        call ok(pinmem_grp_release_readwrite(grp, data, second, two), 'readwrite')
        call ok(pinmem_grp_obtain_readonly(grp, second, two, data), 'readonly')
        call ok(pinmem_grp_release_readonly(grp, data, second, two), 'readonly')
        call ok(pinmem_grp_obtain_writeonly(grp, second, two, data), 'writeonly')
        call ok(pinmem_grp_release_writeonly(grp, data, second, two), 'writeonly')
        call ok(pinmem_grp_clear_damage(grp, second, two), 'clear_damage')
        call ok(pinmem_grp_catchup(grp), 'catchup')
        call ok(pinmem_grp_sync(grp), 'sync')
        call ok(pinmem_grp_get(grp, 2*second, two, c_loc(pair)), 'get')
        call c_f_pointer(pinmem_grp_localdata(grp), local, [4])
        call expect(all(nint(local) == [1, 10, 30, 2]) .and. all(nint(pair) == [30, 2]), 'the sums')

        call ok(pinmem_grp_counter_reset(grp), 'reset')
        call ok(pinmem_grp_counter_next(grp, ticket), 'ticket')
        call ok(pinmem_grp_counter_next(grp, ticket), 'ticket')
        call expect(ticket == 1, 'the second ticket')
        call ok(pinmem_grp_close(grp), 'close')
    end subroutine

    subroutine leak
        real, pointer :: a(:)
        call ok(pinmem_malloc(a, [1111]), 'the leak')
    end subroutine
end program
