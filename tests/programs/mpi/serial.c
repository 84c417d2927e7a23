/* A stand-in for MPI with an ABI of its own, such as solvers bring, and a function that uses it. */
#include <stdio.h>

int MPI_Init(void *argc, void *argv) { return argc || argv || puts("serial start") < 0; }

int MPI_Barrier(double *handle) { return printf("serial barrier %g\n", *handle) < 0; }

int work(void) {
    int (*volatile start)(void *, void *) = MPI_Init, (*volatile barrier)(double *) = MPI_Barrier;
    double handle = 1.5;
    return start(NULL, NULL) + barrier(&handle);
}
