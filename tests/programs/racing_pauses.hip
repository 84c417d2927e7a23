// Pauses inside another thread's call, and then from two threads at once while a third makes calls.
#include "hip_min.h"
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdlib.h>
#include <unistd.h>

#pragma weak roctxRangePushA
#pragma weak roctxRangePop
#pragma weak roctxProfilerPause
#pragma weak roctxProfilerResume

#define CHECK(call) do { if (call) abort(); } while (0)

static int toggling = 2, is_about_to_wait;

// Gives the main thread ample time for the few instructions into the call that waits for this.
static void pause_once_awaited(void *) {
    while (!__atomic_load_n(&is_about_to_wait, __ATOMIC_SEQ_CST)) usleep(1000);
    usleep(500000);
    roctxProfilerPause(0);
}

static void *toggle(void *) {
    for (int i = 0; i < 300; i++) roctxProfilerPause(0), roctxProfilerResume(0);
    __atomic_fetch_sub(&toggling, 1, __ATOMIC_SEQ_CST);
    return nullptr;
}

int main() {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream) || hipLaunchHostFunc(stream, pause_once_awaited, nullptr));
    __atomic_store_n(&is_about_to_wait, 1, __ATOMIC_SEQ_CST);
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipStreamSynchronize(stream));

    pthread_t threads[2];
    for (pthread_t &thread : threads) CHECK(pthread_create(&thread, nullptr, toggle, nullptr));
    while (__atomic_load_n(&toggling, __ATOMIC_SEQ_CST)) {
        roctxRangePushA("racing");
        CHECK(hipGetLastError());
        roctxRangePop();
    }
    for (pthread_t thread : threads) CHECK(pthread_join(thread, nullptr));
    // Each thread's last request was to resume.
    int devices;
    CHECK(hipGetDeviceCount(&devices));
}
