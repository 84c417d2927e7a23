/* Rank 2 is late for every all-reduce. Before that, ranks 0 and 1 send to 2 and 3 within their halves.
 * DATE_ERROR_S makes the date wrong for the whole process, if the program exports its symbols. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    const char *error = clock == CLOCK_REALTIME ? getenv("DATE_ERROR_S") : NULL;
    if (status == 0 && error) time->tv_sec += atoi(error);
    return status;
}

int main(int argc, char **argv) {
    int rank = 0, place = 0;
    double values[100] = {0};
    MPI_Comm half;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &place);
    if (place == 0) {
        MPI_Irecv(values, 100, MPI_DOUBLE, MPI_ANY_SOURCE, 0, half, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(values, 10 + rank, MPI_DOUBLE, 0, 0, half);
    }
    for (int step = 0; step < 4; step++) {
        if (rank == 2) usleep(200000);
        MPI_Allreduce(MPI_IN_PLACE, values, 100, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
