! A procedure of each kind that gfortran names differently. It is never run.
module Grid
contains
   subroutine Step(x)
      x = x + 1
   end subroutine
   subroutine kept(x)
      x = x + 2
   end subroutine
end module

subroutine outside(x)
   x = x + 3
end subroutine

program model
   use Grid
   call step(x)
   call kept(x)
   call outside(x)
   call inner()
contains
   subroutine inner()
      x = 4
   end subroutine
end program
