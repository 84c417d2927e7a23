// Does one job with a common fault, or without it: habits FAULT with|without
#include <stdlib.h>
#include <string.h>
#include <signal.h>

#include <rocprofiler-sdk-roctx/roctx.h>

#include "hip_min.h"

#pragma weak roctxRangePushA
#pragma weak roctxRangePop

#define EXPECT(condition) ((condition) ? (void)0 : exit(__LINE__))

extern "C" hipError_t hipHostRegister(void *, size_t, unsigned), hipHostUnregister(void *);

__global__ void timed_step(unsigned) {}

static const size_t MIB = 1 << 20;

static void launches(bool is_faulty) {
    unsigned count = is_faulty ? 2000 : 20;
    for (unsigned i = 0; i < count; i++) {
        timed_step<<<1, 64>>>(2000 / count);
        // A framework's own work between two launches.
        for (volatile int spin = 0; spin < 10000; spin = spin + 1) {}
    }
}

static void syncs(bool is_faulty) {
    for (int i = 0; i < 60; i++) {
        timed_step<<<1, 64>>>(200);
        if (is_faulty) EXPECT(hipDeviceSynchronize() == 0);
    }
}

static void copies(bool is_faulty) {
    void *device, *pinned, *registered = calloc(4, MIB), *pageable = calloc(4, MIB);
    EXPECT(hipMalloc(&device, 4 * MIB) == 0 && hipHostMalloc(&pinned, 4 * MIB, 0) == 0);
    EXPECT(hipHostRegister(registered, 4 * MIB, 0) == 0);
    for (int i = 0; i < 4; i++) {
        EXPECT(hipMemcpy(device, is_faulty ? pageable : pinned, 4 * MIB, hipMemcpyHostToDevice) == 0);
        timed_step<<<1, 64>>>(200);
        EXPECT(hipMemcpy(registered, device, 4 * MIB, hipMemcpyDeviceToHost) == 0);
        const hipMemcpyKind by_address = hipMemcpyKind(4);
        EXPECT(hipMemcpy((char *)(is_faulty ? pageable : pinned) + MIB, device, MIB, by_address) == 0);
    }
    EXPECT(hipHostUnregister(registered) == 0);
    free(registered);
    free(pageable);
}

static void allocations(bool is_faulty) {
    void *scratch = nullptr;
    for (int i = 0; i < 40; i++) {
        if (!scratch) EXPECT(hipMalloc(&scratch, 4 * MIB) == 0);
        timed_step<<<1, 64>>>(200);
        if (is_faulty) {
            EXPECT(hipFree(scratch) == 0);
            scratch = nullptr;
        }
    }
}

static void work(bool is_faulty) { timed_step<<<1, 64>>>(is_faulty ? 400000 : 20000); }

// The peak is the weights and the three activations. With `is_killed` it ends there.
static void memory(bool is_killed) {
    void *weights, *early, *activations[3], *late;
    EXPECT(hipMalloc(&weights, 64 * MIB) == 0 && hipMalloc(&early, 32 * MIB) == 0 && hipFree(early) == 0);
    roctxRangePushA("forward");
    for (void *&activation : activations) EXPECT(hipMalloc(&activation, 16 * MIB) == 0);
    roctxRangePop();
    if (is_killed) raise(SIGKILL);
    for (void *activation : activations) EXPECT(hipFree(activation) == 0);
    EXPECT(hipMalloc(&late, 8 * MIB) == 0);
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    const struct {
        const char *name;
        void (*run)(bool);
    } jobs[] = {{"launches", launches}, {"syncs", syncs}, {"copies", copies},
                {"allocations", allocations}, {"work", work}, {"memory", memory}};
    for (const auto &job : jobs)
        if (!strcmp(job.name, argv[1])) job.run(!strcmp(argv[2], "with"));
    EXPECT(hipDeviceSynchronize() == 0);
}
