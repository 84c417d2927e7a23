! The body of each subroutine of bindings.f90.
integer :: me, next, last, which, error
integer, asynchronous :: given(8), taken(8)
logical :: is_done

call MPI_Init(error)
call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
next = mod(me + 1, 3)
last = mod(me + 2, 3)
given = me
call MPI_Type_contiguous(2, MPI_INTEGER, pair, error)
call MPI_Type_commit(pair, error)

call MPI_Irecv(taken, 8, MPI_INTEGER, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, requests(1), error)
call MPI_Isend(given, 3, pair, next, 1, MPI_COMM_WORLD, requests(2), error)
call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
if (taken(6) /= last) error stop 1
call MPI_Test(requests(1), is_done, MPI_STATUS_IGNORE, error)
if (.not. is_done) error stop 2

call MPI_Irecv(taken, 8, MPI_INTEGER, last, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), error)
call MPI_Send(given, 1, MPI_INTEGER, next, 2, MPI_COMM_WORLD, error)
call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, error)
call MPI_Sendrecv(given, 2, MPI_INTEGER, last, 3, taken, 8, MPI_INTEGER, MPI_ANY_SOURCE, 3, &
                  MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)

call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, given, 1, pair, MPI_COMM_WORLD, error)
if (given(5) /= 2) error stop 3
call MPI_Comm_split(MPI_COMM_WORLD, mod(me, 2), me, half, error)
call MPI_Ibarrier(half, requests(1), error)
call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
call MPI_Comm_free(half, error)
call MPI_Finalize(error)
