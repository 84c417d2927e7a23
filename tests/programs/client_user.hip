// A framework whose profiler is client.c. It runs a kernel on each of two GPUs, and then ends as
// its argument says: by _exit, by SIGTERM or by returning. With "worker", a forked child does this.
#include "check.h"
#include "hip_min.h"

#include <signal.h>
#include <sys/wait.h>

extern "C" void client_between_kernels(), client_after_kernels();

__global__ void timed_first(unsigned) {}
__global__ void timed_second(unsigned) {}

int main(int argc, char **argv) {
    const char *ending = argc > 1 ? argv[1] : "return";
    void *memory;
    setvbuf(stdout, nullptr, _IOLBF, 0);
    // A process that has used the GPU cannot pass it on, so the parent's call needs none.
    if (!strcmp(ending, "worker") && hipGetErrorName(0)) {
        int status;
        if (pid_t child = fork()) return waitpid(child, &status, 0) != child || status != 0;
    }
    OK(hipMalloc(&memory, 4242));
    timed_first<<<dim3(3, 2, 1), dim3(64, 1, 2), 512>>>(2000);
    OK(hipDeviceSynchronize());
    client_between_kernels();
    EXPECT(hipSetDevice(99) != 0 && hipSetDevice(1) == 0);
    timed_second<<<5, 32>>>(3000);
    OK(hipDeviceSynchronize());
    client_after_kernels();

    if (!strcmp(ending, "_exit")) _exit(0);
    if (!strcmp(ending, "SIGTERM")) raise(SIGTERM);
}
