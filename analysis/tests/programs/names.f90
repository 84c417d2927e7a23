! A procedure of each kind that gfortran names differently. It is never run.
module Grid
   implicit none
contains
   subroutine Step()
   end subroutine
   subroutine kept()
   end subroutine
end module

subroutine outside()
end subroutine

program model
   use Grid
   implicit none
   interface
      subroutine outside()
      end subroutine
   end interface
   call step()
   call kept()
   call outside()
   call inner()
contains
   subroutine inner()
   end subroutine
end program
