// Launches kernels from lines that the test finds by their comments.
#include "check.h"
#include "hip_min.h"

#include <pthread.h>
#include <signal.h>

extern "C" hipError_t hipExtLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t, hipEvent_t,
                                         hipEvent_t, int);
extern "C" hipError_t hipLaunchCooperativeKernel(const void *, dim3, dim3, void **, unsigned, hipStream_t);
extern "C" hipError_t hipGetFuncBySymbol(void **, const void *);
extern "C" hipError_t hipModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                            unsigned, hipStream_t, void **, void **);
enum { THREADS = 6, LAUNCHES = 700 };

__global__ void timed_work(unsigned) {}
__global__ void timed_endless(unsigned) {}
__global__ void plain() {}

// Each launch has work after it, so that none is a tail call or is merged with another.
static volatile int after;

__attribute__((always_inline)) static inline void inner() {
    timed_work<<<1, 64>>>(100); // inner
    after = 1;
}

__attribute__((noinline)) static void outer() {
    inner(); // outer
    after = 2;
}

static void two_lines() {
    void *memory;
    OK(hipMalloc(&memory, 4096) || hipMemset(memory, 0, 4096));
    for (int i = 0; i < 3; i++) timed_work<<<1, 64>>>(50000); // long
    for (int i = 0; i < 4; i++) outer();                      // first caller
    after = 3;
    outer(); // second caller
    OK(hipDeviceSynchronize());
}

static void killed() {
    two_lines();
    timed_endless<<<1, 64>>>(600000000); // endless
    raise(SIGKILL);
}

static void every_api() {
    const void *kernel = (const void *)plain;
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    void *function;
    OK(hipStreamCreate(&stream) || hipGetFuncBySymbol(&function, kernel));
    OK(hipLaunchKernel(kernel, 1, 64, nullptr, 0, stream));                               // call
    OK(hipExtLaunchKernel(kernel, 1, 64, nullptr, 0, stream, nullptr, nullptr, 0));       // extended
    OK(hipLaunchCooperativeKernel(kernel, 1, 64, nullptr, 0, stream));                    // cooperative
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, nullptr, nullptr)); // module
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++) plain<<<1, 64, 0, stream>>>();
    OK(hipStreamEndCapture(stream, &graph) || hipGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < 2; i++) OK(hipGraphLaunch(executable, stream)); // graph
    OK(hipStreamSynchronize(stream));
}

static void *odd(void *stream) {
    for (int i = 0; i < LAUNCHES; i++) plain<<<1, 64, 0, (hipStream_t)stream>>>(); // odd
    return nullptr;
}

static void *even(void *stream) {
    for (int i = 0; i < 2 * LAUNCHES; i++) plain<<<1, 64, 0, (hipStream_t)stream>>>(); // even
    return nullptr;
}

// There are more streams than queues, so a thread may submit another's packets.
static void threads() {
    pthread_t all[THREADS];
    for (int at = 0; at < THREADS; at++) {
        hipStream_t stream;
        OK(hipStreamCreate(&stream) || pthread_create(&all[at], nullptr, at % 2 ? odd : even, stream));
    }
    for (pthread_t thread : all) OK(pthread_join(thread, nullptr));
    OK(hipDeviceSynchronize());
}

static void many() {
    for (int i = 0; i < 3; i++) threads();
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"two_lines", two_lines}, {"killed", killed}, {"every_api", every_api},
                 {"threads", threads}, {"many", many});
}
