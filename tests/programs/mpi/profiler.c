/* Another profiler, which counts barriers through the PMPI interface. Like Darshan, it also takes
 * over both names of MPI_Init. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static int starts, barriers;

int PMPI_Init(int *argc, char ***argv) {
    int (*next)(int *, char ***) = dlsym(RTLD_NEXT, "PMPI_Init");
    starts++;
    return next(argc, argv);
}

int MPI_Init(int *argc, char ***argv) __attribute__((alias("PMPI_Init")));

int MPI_Barrier(MPI_Comm on) {
    barriers++;
    return PMPI_Barrier(on);
}

int MPI_Finalize(void) {
    printf("%d start and %d barrier\n", starts, barriers);
    return PMPI_Finalize();
}
