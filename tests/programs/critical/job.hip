// A ring of ranks, each on its own GPU. In every step rank 2 runs one more kernel than the rest.
// The argument says who reduces: `mpi`, or `rccl`.
#include "hip_min.h"
#include "marked.h"
#include "rccl/stand_in.h"
#include <mpi.h>

enum { SLOW = 2, STEPS = 3, PLANTED_US = 100000 };

__global__ void timed_stencil(unsigned) {}
__global__ void timed_planted(unsigned) {}

static int rank, size;
static ncclComm_t world;

static const char *flag(int step, int of) {
    static char name[32];
    return snprintf(name, sizeof name, "ready-%d-%d", step, of), name;
}

// The slow rank lets the others get ahead first, unseen, so that it is the last under any load.
static void compute(int step) {
    timed_stencil<<<1, 64>>>(2000);
    OK(hipDeviceSynchronize());
    if (rank != SLOW) return OK(symlink(".", flag(step, rank)));
    for (int other = 0; other < size; other++) {
        while (other != SLOW && access(flag(step, other), F_OK)) usleep(1000);
    }
    // Their first collective loads its code, which may take longer than the planted kernel.
    while (world && stand_in_arrivals(world) < size - 1) usleep(1000);
    timed_planted<<<1, 64>>>(PLANTED_US);
}

static void reduce_with_mpi() {
    int halo, sum;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    OK(hipDeviceSynchronize());
    MPI_Irecv(&halo, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, requests);
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, requests + 1);
    MPI_Waitall(2, requests, statuses);
    MPI_Allreduce(&halo, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(sum == size * (size - 1) / 2);
}

// Rank 0 probes for a message from each of the others, and then answers them.
static void reduce_by_probing() {
    int part = rank;
    MPI_Status found;
    OK(hipDeviceSynchronize());
    if (rank != 0) MPI_Send(&part, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int other = 1; rank == 0 && other < size; other++) {
        MPI_Probe(other, 0, MPI_COMM_WORLD, &found);
        MPI_Recv(&part, 1, MPI_INT, found.MPI_SOURCE, 0, MPI_COMM_WORLD, &found);
    }
    MPI_Bcast(&part, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    OK(hipSetDevice(rank));
    if (!strcmp(argv[1], "rccl")) OK(ncclCommInitRank(&world, size, ncclUniqueId{"meeting"}, rank));
    for (int step = 0; step < STEPS; step++) {
        IN_RANGE("step") {
            compute(step);
            if (world) OK(ncclAllReduce(0, 0, 1, ncclInt32, ncclSum, world, 0));
            else strcmp(argv[1], "probes") ? reduce_with_mpi() : reduce_by_probing();
            OK(hipDeviceSynchronize());
        }
    }
    return MPI_Finalize();
}
