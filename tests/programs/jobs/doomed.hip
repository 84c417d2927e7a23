// A worker that finishes some kernels, leaves one running, says so, and waits to be killed.
#include "../check.h"
#include "../hip_min.h"

__global__ void timed_work(unsigned) {}
__global__ void timed_endless(unsigned) {}

int main(int, char **argv) {
    OK(setenv("ROCR_VISIBLE_DEVICES", "1", 1));
    for (int i = 0; i < atoi(argv[1]); i++) timed_work<<<1, 64>>>(10);
    OK(hipDeviceSynchronize());
    timed_endless<<<1, 64>>>(1000000000);
    dprintf(1, "ready %d\n", getpid());
    for (;;) pause();
}
