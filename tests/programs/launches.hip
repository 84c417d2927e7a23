// Awkward ways to use the GPU: shared queues, the program's own timing, and ending mid-kernel.
#include "check.h"
#include "hip_min.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

extern "C" hipError_t hipExtLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t, hipEvent_t,
                                         hipEvent_t, int);
extern "C" hipError_t hipLaunchCooperativeKernel(const void *, dim3, dim3, void **, unsigned, hipStream_t);
enum { THREADS = 8, LAUNCHES = 1500 };

__global__ void timed_work(unsigned) {}
__global__ void timed_endless(unsigned) {}
__global__ void tagged() {}

// The grid's size says which thread launched a kernel, and its height which of its launches it was.
static void *launch_tagged(void *) {
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    static unsigned next_tag;
    unsigned tag = __atomic_add_fetch(&next_tag, 1, __ATOMIC_RELAXED);
    printf("%d %u\n", gettid(), tag);
    for (unsigned i = 0; i < LAUNCHES; i++) tagged<<<1, dim3(tag, 1 + i % 100), 0, stream>>>();
    OK(hipStreamSynchronize(stream));
    return nullptr;
}

static void shared_queues() {
    pthread_t threads[THREADS];
    for (pthread_t &thread : threads) OK(pthread_create(&thread, nullptr, launch_tagged, nullptr));
    for (pthread_t thread : threads) OK(pthread_join(thread, nullptr));
}

static void own_timing() {
    hipEvent_t start, stop;
    OK(hipEventCreate(&start) || hipEventCreate(&stop));
    for (unsigned us : (unsigned[]){7000, 3000}) {
        float ms;
        void *arguments[] = {&us};
        OK(hipExtLaunchKernel((const void *)timed_work, 1, 64, arguments, 0, nullptr, start, stop, 0));
        OK(hipDeviceSynchronize() || hipEventElapsedTime(&ms, start, stop));
        printf("%.3f\n", ms);
    }
}

static void rectangle() {
    static char host[64][512];
    void *device;
    OK(hipMalloc(&device, 64 * 1024));
    OK(hipMemcpy2D(device, 1024, host, 512, 256, 64, hipMemcpyHostToDevice));
}

static void killed() {
    for (int i = 0; i < 100; i++) timed_work<<<1, 64>>>(10);
    OK(hipDeviceSynchronize());
    timed_endless<<<1, 64>>>(1000000000);
    kill(getpid(), SIGKILL);
}

static void killed_after_sync() {
    for (int i = 0; i < 100; i++) timed_work<<<1, 64>>>(10);
    OK(hipStreamSynchronize(nullptr));
    kill(getpid(), SIGKILL);
}

static void no_sync() {
    for (int i = 0; i < 5; i++) timed_work<<<1, 64>>>(20000);
}

static void cooperative() {
    OK(hipLaunchCooperativeKernel((const void *)tagged, 1, 64, nullptr, 0, nullptr) || hipDeviceSynchronize());
}

// A host function on one stream waits for a copy on another.
static void blocked_host_function() {
    static int step;
    void *device, *host;
    hipStream_t waiting, copying;
    OK(hipMalloc(&device, 1 << 20) || hipHostMalloc(&host, 1 << 20, 0));
    OK(hipStreamCreate(&waiting) || hipStreamCreate(&copying));
    auto wait_for_copy = [](void *) {
        for (__atomic_store_n(&step, 1, __ATOMIC_SEQ_CST); __atomic_load_n(&step, __ATOMIC_SEQ_CST) != 2;) usleep(100);
    };
    OK(hipLaunchHostFunc(waiting, wait_for_copy, nullptr));
    while (!__atomic_load_n(&step, __ATOMIC_SEQ_CST)) usleep(100);
    for (int i = 0; i < 100; i++) OK(hipMemcpyAsync(device, host, 1 << 20, hipMemcpyHostToDevice, copying));
    OK(hipStreamSynchronize(copying));
    __atomic_store_n(&step, 2, __ATOMIC_SEQ_CST);
    OK(hipStreamSynchronize(waiting));
}

// Constructed before the first call into HIP, and so destroyed after the other tools' turn.
static struct Resource {
    void *memory;
    ~Resource() {
        if (memory) OK(hipMemset(memory, 0, 4096) || hipDeviceSynchronize() || hipFree(memory));
    }
} resource;

static void in_destructor() { OK(hipMalloc(&resource.memory, 4096)); }

static void late_tool() {
    timed_work<<<1, 64>>>(1);
    OK(hipDeviceSynchronize());
    EXPECT(dlopen(getenv("LATE_TOOL"), RTLD_NOW));
    OK(((decltype(&rocprofiler_force_configure))dlsym(RTLD_DEFAULT, "rocprofiler_force_configure"))(nullptr));
    timed_work<<<1, 64>>>(2);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"shared_queues", shared_queues}, {"own_timing", own_timing}, {"rectangle", rectangle},
                 {"killed", killed}, {"killed_after_sync", killed_after_sync}, {"no_sync", no_sync},
                 {"cooperative", cooperative}, {"blocked_host_function", blocked_host_function},
                 {"in_destructor", in_destructor}, {"late_tool", late_tool});
}
