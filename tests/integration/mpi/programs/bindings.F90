! Each collective from Fortran. -DMODULE=NAME picks a module in place of mpif.h.
program bindings
#ifdef MODULE
  use MODULE
  implicit none
#else
  implicit none
  include "mpif.h"
#endif
  integer :: rank, ranks, error, i, total
  integer, allocatable :: mine(:), all(:), ones(:), offsets(:)
  double precision, asynchronous :: x(3)
#ifdef F08
  type(MPI_Request) :: requests(2)
#else
  integer :: requests(2)
#endif

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  offsets = [(i, i = 0, ranks - 1)]
  ones = offsets * 0 + 1
  mine = offsets + 10 * rank
  all = -ones
  total = sum(offsets)

  x = rank
  call MPI_Allreduce(MPI_IN_PLACE, x, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (any(x /= total)) error stop "allreduce"
  call MPI_Reduce(mine, all, ranks, MPI_INTEGER, MPI_MAX, 0, MPI_COMM_WORLD, error)
  call MPI_Bcast(all, ranks, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  if (any(all /= offsets + 10 * (ranks - 1))) error stop "reduce or bcast"
  call MPI_Allgather(mine, 1, MPI_INTEGER, all, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (any(all /= 10 * offsets)) error stop "allgather"
  call MPI_Alltoall(mine, 1, MPI_INTEGER, all, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (any(all /= 10 * offsets + rank)) error stop "alltoall"
  call MPI_Reduce_scatter(mine, all, ones, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD, error)
  if (all(1) /= rank) error stop "reduce_scatter"
  call MPI_Alltoallv(mine, ones, offsets, MPI_INTEGER, all, ones, offsets, MPI_INTEGER, &
                     MPI_COMM_WORLD, error)
  if (any(all /= 10 * offsets + rank)) error stop "alltoallv"
  call MPI_Reduce_scatter_block(mine, all, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (all(1) /= 10 * total + ranks * rank) error stop "reduce_scatter_block"
  call MPI_Gather(mine, 1, MPI_INTEGER, all, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  mine = -1
  call MPI_Scatter(all, 1, MPI_INTEGER, mine, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  if (mine(1) /= 10 * rank) error stop "gather or scatter"
  call MPI_Barrier(MPI_COMM_WORLD, error)
  x = rank
  call MPI_Iallreduce(MPI_IN_PLACE, x, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, &
                      requests(1), error)
  call MPI_Ibarrier(MPI_COMM_WORLD, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  if (any(x /= total) .or. requests(1) /= MPI_REQUEST_NULL) error stop "iallreduce"
  call MPI_Finalize(error)
end program
