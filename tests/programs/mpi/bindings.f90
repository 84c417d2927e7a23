! Three ranks do the same work, each through another of MPI's Fortran interfaces.
subroutine with_header
  implicit none
  include 'mpif.h'
  integer :: half, pair, requests(2)
  include 'bindings.inc'
end subroutine

subroutine with_module
  use mpi
  implicit none
  integer :: half, pair, requests(2)
  include 'bindings.inc'
end subroutine

subroutine with_f08
  use mpi_f08
  implicit none
  type(MPI_Comm) :: half
  type(MPI_Datatype) :: pair
  type(MPI_Request) :: requests(2)
  include 'bindings.inc'
end subroutine

program bindings
  implicit none
  character(8) :: rank
  call get_environment_variable('PMIX_RANK', rank)
  if (rank == '') call get_environment_variable('PMI_RANK', rank)
  if (rank == '0') call with_header
  if (rank == '1') call with_module
  if (rank == '2') call with_f08
end program
