// Pauses and resumes the profiler around GPU work, with ranges and a kernel open across the changes.
#include "hip_min.h"
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdlib.h>

#pragma weak roctxMarkA
#pragma weak roctxRangePushA
#pragma weak roctxRangePop
#pragma weak roctxRangeStartA
#pragma weak roctxRangeStop
#pragma weak roctxProfilerPause
#pragma weak roctxProfilerResume

#define CHECK(call) do { if (call) abort(); } while (0)

__global__ void timed_before(unsigned) {}
__global__ void unseen() {}
__global__ void after() {}

static char buffer[4 << 20];
static void *device;

static void work(void (*kernel)()) {
    CHECK(hipLaunchKernel((const void *)kernel, 1, 64, nullptr, 0, nullptr));
    CHECK(hipMemcpy(device, buffer, sizeof buffer, hipMemcpyHostToDevice));
    CHECK(hipDeviceSynchronize());
}

static void *resume(void *) {
    roctxProfilerResume(0);
    return nullptr;
}

int main() {
    // The runtime starts, and the kernels are loaded, during a pause.
    roctxProfilerPause(0);
    CHECK(hipMalloc(&device, sizeof buffer));
    work(unseen);
    roctxProfilerResume(0);

    roctxRangePushA("outer");
    roctxRangePushA("ends in the pause");
    roctx_range_id_t kept = roctxRangeStartA("stops in the pause");
    timed_before<<<1, 64>>>(20000);
    roctxProfilerPause(0);
    roctxProfilerPause(0);
    roctxRangePop();
    roctxRangeStop(kept);
    roctxMarkA("unseen");
    work(unseen);
    for (int i = 0; i < 100; i++) roctxRangePushA("unseen");
    for (int i = 0; i < 99; i++) roctxRangePop();
    roctx_range_id_t left_out = roctxRangeStartA("unseen");

    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, resume, nullptr) || pthread_join(thread, nullptr));
    roctxRangePushA("inner");
    work(after);
    roctxRangePop();
    roctxRangePop();
    roctxRangeStop(left_out);
    roctxMarkA("last");
    roctxRangePop();
}
