/* A module that uses a real MPI. Like mpi4py, it tests a weak reference for a newer function.
 * Like ctypes, it also finds functions by name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm) __attribute__((weak));

int work(void) {
    MPI_Init(NULL, NULL);
    printf("%s large counts\n", MPI_Bcast_c ? "has" : "lacks");
    Dl_info library;
    if (!dladdr(MPI_Comm_rank, &library) || !dlsym(RTLD_DEFAULT, "PMPI_Barrier")) return 1;
    int (*finalize)(void) = dlsym(dlopen(library.dli_fname, RTLD_NOW), "MPI_Finalize");
    return MPI_Barrier(MPI_COMM_WORLD) || finalize();
}
