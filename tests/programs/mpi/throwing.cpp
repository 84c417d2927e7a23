// An error handler throws through the MPI call, as those of C++ programs do.
#include <mpi.h>

static void throw_it(MPI_Comm *, int *error, ...) { throw *error; }

// Its call is lower on the stack than the one that threw.
__attribute__((noinline)) static int meet() {
    volatile int results[64] = {MPI_Barrier(MPI_COMM_WORLD)};
    return results[0];
}

int main() {
    MPI_Errhandler handler;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(throw_it, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (int) {
        return meet() || MPI_Finalize();
    }
    return 1;
}
