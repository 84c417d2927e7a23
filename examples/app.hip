// The manual's `./app`: five steps of CPU work, a copy and three kernels on two streams.
//
// The kernels are empty. On the virtual GPU each workgroup takes a microsecond, so gemm takes 40 ms,
// or as many milliseconds as the argument says. With -DWITH_MPI, rank 2 has three times the work.
#include "hip_min.h"
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

// `roctap record` supplies these.
#pragma weak roctxRangePushA
#pragma weak roctxRangePop

#define CHECK(call) do { if (hipError_t e = (call)) { fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(e)); exit(1); } } while (0)
// Keeps a function in the sampled stacks and the symbol table.
#define NAMED extern "C" __attribute__((noinline))

const int STEPS = 5, ROWS = 4096, COLUMNS = 512;

__global__ void gemm(float *) {}
__global__ void smooth(float *) {}
__global__ void reduce(float *) {}

float grid[ROWS][COLUMNS], *device_grid;
hipStream_t compute, side;

NAMED float boundary(int row) { return row % 7; }

NAMED void relax() {
    for (int row = 0; row < ROWS; row++) {
        grid[row][0] = boundary(row);
        for (int i = 1; i < COLUMNS; i++) grid[row][i] = (grid[row][i] + grid[row][i - 1]) / 1.9f / 1.1f;
    }
}

NAMED void solve(unsigned gemm_ms) {
    CHECK(hipMemcpy(device_grid, grid, sizeof grid, hipMemcpyHostToDevice));
    gemm<<<gemm_ms * 1000, 256, 0, compute>>>(device_grid);
    smooth<<<12000, 256, 0, side>>>(device_grid);
    reduce<<<5000, 64, 0, compute>>>(device_grid);
    CHECK(hipDeviceSynchronize());
}

int main(int argc, char **argv) {
    unsigned gemm_ms = argc > 1 ? atoi(argv[1]) : 40;
#ifdef WITH_MPI
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 2) gemm_ms *= 3;
#endif
    CHECK(hipMalloc((void **)&device_grid, sizeof grid));
    CHECK(hipStreamCreate(&compute));
    CHECK(hipStreamCreate(&side));
    for (int step = 0; step < STEPS; step++) {
        if (roctxRangePushA) roctxRangePushA("step");
        relax();
        solve(gemm_ms);
#ifdef WITH_MPI
        MPI_Allreduce(MPI_IN_PLACE, grid[0], COLUMNS, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
#endif
        if (roctxRangePop) roctxRangePop();
    }
    CHECK(hipFree(device_grid));
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
