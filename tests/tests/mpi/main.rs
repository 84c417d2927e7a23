//! MPI programs on real OpenMPI and MPICH.

mod across;
mod choosing;
mod exchanges;
mod fortran;
mod neighbours;
mod recorded;
mod roles;
mod rules;
mod threads;

/// What `alone.c` does with no argument, on MPICH.
const ECHO: &str = "MPI_Init:new 1 0 0;new 2 0 0;coll 1 0 Loose 0 0 0
    MPI_Irecv:+recv 1 * 1 8
    MPI_Send:send 1 0 1 4
    MPI_Wait:got 0 1 4
    MPI_Barrier:coll 1 1 All 0 0 0
    MPI_Finalize:coll 1 2 Loose 0 0 0";
