// Gives its arguments as names to a thread, a range, a mark and a region, and then waits for the end of
// its input.
#include "hip_min.h"
#include <rocprofiler-sdk-roctx/roctx.h>
#include <roctap/regions.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

#pragma weak roctxRangePushA
#pragma weak roctxRangePop
#pragma weak roctxMarkA
#pragma weak roctap_region_push
#pragma weak roctap_region_pop

// The same as in `named.rs`. No compiler would make such symbols by itself, but a linker takes any.
#define AWKWARD "=<b>&\"',;$(x)\\\033[2J\a\302\233\342\200\256\342\200\217\177\377\r\n_"

__global__ void kernel() asm(AWKWARD "kernel");
__global__ void kernel() {}

// Long enough for some samples.
__attribute__((noinline)) void function() asm(AWKWARD "function 12");
void function() {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
        for (volatile int turn = 0; turn < 100000; turn = turn + 1) {}
    }
}

int main(int, char **argv) {
    prctl(PR_SET_NAME, argv[1]);
    roctxRangePushA(argv[2]);
    roctap_region_push(argv[4]);
    function();
    // The Firefox Profiler shows only what lies between two samples.
    roctxMarkA(argv[3]);
    function();
    kernel<<<1, 1>>>();
    int status = hipGetLastError() || hipDeviceSynchronize();
    roctap_region_pop(argv[4]);
    roctxRangePop();
    puts("ready"), fflush(stdout);
    getchar();
    return status;
}
