/* One rank that talks to itself. Its argument names the scenario. */
#include <errno.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <string.h>

#include "count_allocations.h"
#include "expect.h"

#pragma weak roctxProfilerPause
#pragma weak roctxProfilerResume

static int out[2], in[2];

static void echo(void) {
    MPI_Request request;
    MPI_Irecv(in, 2, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &request);
    MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static int toggle(MPI_Comm from, int key, void *state, void *value, void *copy, int *is_copied) {
    static int calls;
    (void)from, (void)key, (void)state, (void)value, (void)copy;
    *is_copied = 0;
    return calls++ == 0 ? roctxProfilerPause(0) : roctxProfilerResume(0);
}

/* The pause begins inside one call and ends inside another, with a request open each time. */
static void paused(void) {
    MPI_Request before, during;
    MPI_Comm first, second;
    int key;
    MPI_Comm_create_keyval(toggle, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, NULL);
    MPI_Irecv(in, 1, MPI_INT, 0, 1, WORLD, &before);
    MPI_Comm_dup(WORLD, &first);
    MPI_Barrier(first);
    MPI_Irecv(&in[1], 1, MPI_INT, 0, 2, WORLD, &during);
    MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
    MPI_Wait(&before, MPI_STATUS_IGNORE);
    MPI_Comm_dup(WORLD, &second);
    MPI_Send(out, 1, MPI_INT, 0, 2, WORLD);
    MPI_Wait(&during, MPI_STATUS_IGNORE);
    MPI_Barrier(first);
}

/* Prints how often it has allocated, and what has become of errno. */
static void steady(void) {
    for (int round = 0; round < 1000; round++) echo();
    const long before = allocations;
    errno = EDOM;
    for (int round = 0; round < 1000; round++) echo();
    const int error = errno;
    printf("%ld %d\n", allocations - before, error);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    (argc < 2 ? echo : strcmp(argv[1], "paused") == 0 ? paused : steady)();
    return MPI_Finalize();
}
