// Puts a load on GPU 1, a step for each line of input, and repeats the line once the step is done.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "hip_min.h"

__global__ void timed_hold(unsigned) {}

int main() {
    void *block = nullptr;
    if (hipSetDevice(1)) return 1;
    // The runtime makes its own allocations now.
    timed_hold<<<1, 1>>>(1);
    if (hipDeviceSynchronize()) return 1;
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (!strcmp(line, "allocate\n") && hipMalloc(&block, 3ul << 30)) return 1;
        if (!strcmp(line, "free\n") && hipFree(block)) return 1;
        if (!strcmp(line, "brief\n") && (timed_hold<<<1, 1>>>(150000), hipDeviceSynchronize())) return 1;
        if (!strcmp(line, "endless\n")) timed_hold<<<1, 1>>>(3600000000u);
        fputs(line, stdout);
    }
    // An orderly exit would wait for the kernel.
    _exit(0);
}
