// Functions, ranges, a region, HIP calls, kernels and a copy in one tree. With a number, it polls.
#include "hip_min.h"
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdlib.h>

#pragma weak roctxRangePushA
#pragma weak roctxRangePop

#define CHECK(call) do { if (call) abort(); } while (0)

extern "C" {
hipError_t hipEventQuery(hipEvent_t);
__attribute__((weak)) void timemory_push_trace(const char *), timemory_pop_trace(const char *);

__global__ void timed_forward(unsigned) {}
__global__ void timed_backward(unsigned) {}

static char buffer[4 << 20];

void launch(void (*kernel)(unsigned), unsigned microseconds) {
    void *arguments[] = {&microseconds};
    CHECK(hipLaunchKernel((const void *)kernel, 1, 64, arguments, 0, nullptr));
}

void train() {
    void *device;
    CHECK(hipMalloc(&device, sizeof buffer));
    CHECK(hipMemcpy(device, buffer, sizeof buffer, hipMemcpyHostToDevice));
    for (int step = 0; step < 3; step++) {
        roctxRangePushA("step");
        launch(timed_forward, 1000);
        timemory_push_trace("gradients");
        launch(timed_backward, 2000);
        launch(timed_backward, 2000);
        timemory_pop_trace("gradients");
        roctxRangePop();
    }
    CHECK(hipDeviceSynchronize());
}

void keep_asking(long times) {
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    CHECK(hipEventRecord(event, nullptr));
    for (long i = 0; i < times; i++) hipEventQuery(event);
    for (int i = 0; i < 300; i++) launch(timed_forward, 1);
    CHECK(hipDeviceSynchronize());
}
}

int main(int argc, char **argv) { argc > 1 ? keep_asking(strtol(argv[1], nullptr, 10)) : train(); }
