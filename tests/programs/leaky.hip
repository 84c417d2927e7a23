// Makes three blocks and frees one, has the runtime refuse two calls, copies, and runs three
// kernels. It prints the addresses of the blocks that it keeps.
#include "hip_min.h"
#include <stdio.h>

__global__ void timed_short(unsigned) {}
__global__ void timed_long(unsigned) {}

int main() {
    void *small, *large, *freed, *host;
    if (hipMalloc(&small, 1000) || hipMalloc(&freed, 2000) || hipMalloc(&large, 1 << 20)) return 1;
    if (hipFree(freed) || !hipMalloc(nullptr, 3000) || !hipFree(&small)) return 2;
    if (hipHostMalloc(&host, 1 << 20, 0) || hipMemcpy(large, host, 1 << 20, hipMemcpyHostToDevice)) return 3;
    timed_short<<<2, 64>>>(2000);
    if (hipDeviceSynchronize()) return 4;
    timed_short<<<2, 64>>>(10000);
    if (hipDeviceSynchronize()) return 4;
    timed_long<<<dim3(3, 2), 32>>>(25000);
    if (hipDeviceSynchronize()) return 4;
    printf("%p %p\n", large, small);
}
