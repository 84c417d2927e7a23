! Module procedures, a contained one, an external one and recursion.
module grid
  implicit none
contains
  subroutine relax(cell)
    real, intent(inout) :: cell
    cell = 0.5*(cell + 1.0)
  end subroutine relax

  subroutine sweep(cells)
    real, intent(inout) :: cells(:)
    integer :: i
    do i = 1, size(cells)
      call relax(cells(i))
    end do
  end subroutine sweep

  recursive function factorial(n) result(total)
    integer, intent(in) :: n
    integer :: total
    total = 1
    if (n > 1) total = n*factorial(n - 1)
  end function factorial
end module grid

subroutine show(number)
  implicit none
  integer, intent(in) :: number
  print '(i0)', number
end subroutine show

program solver
  use grid
  implicit none
  real :: cells(5) = 0.0
  call iterate(4)
  call show(factorial(3) + nint(sum(cells)))
contains
  subroutine iterate(steps)
    integer, intent(in) :: steps
    integer :: step
    do step = 1, steps
      call sweep(cells)
    end do
  end subroutine iterate
end program solver
