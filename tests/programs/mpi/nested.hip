// An MPI call that calls HIP, as that of a GPU-aware library does: here, through a callback.
#include "hip_min.h"
#include <mpi.h>

__global__ void packing() {}

static int on_copy(MPI_Comm, int, void *, void *, void *, int *is_copied) {
    *is_copied = 0;
    return hipLaunchKernel((const void *)packing, 1, 64, nullptr, 0, nullptr);
}

int main() {
    MPI_Comm copy;
    int key;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &key);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    return hipDeviceSynchronize() || MPI_Finalize();
}
