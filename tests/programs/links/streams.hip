// HIP calls of every kind that orders work.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <signal.h>
#include <stddef.h>
#include <time.h>

#include "named.h"

extern "C" hipError_t hipLaunchKernel_spt(const void *, dim3, dim3, void **, size_t, hipStream_t);

// What the plugin knows of the structs that it reads.
static_assert(sizeof(hipLaunchParams) == 56 && offsetof(hipLaunchParams, stream) == 48);
static_assert(sizeof(hipFunctionLaunchParams) == 56 && offsetof(hipFunctionLaunchParams, hStream) == 40);
static_assert(offsetof(hipLaunchConfig_t, stream) == 32 && offsetof(HIP_LAUNCH_CONFIG, hStream) == 32);
static_assert(offsetof(hipKernelNodeParams, func) == 24 && offsetof(hipGraphNodeParams, kernel) == 16);
static_assert(hipGraphNodeTypeGraph == 4 && hipGraphNodeTypeMemcpyFromSymbol == 12 && hipGraphNodeTypeMemcpyToSymbol == 13);

__global__ void timed_first(unsigned) {}
__global__ void timed_second(unsigned) {}
__global__ void timed_third(unsigned) {}
__device__ char symbol[256];

static unsigned microseconds = 10;
static void *arguments[] = {&microseconds};
static const void *const first = reinterpret_cast<void *>(timed_first);

static void roctx(const char *function) {
    reinterpret_cast<int (*)(uint64_t)>(dlsym(RTLD_DEFAULT, function))(0);
}

static void ordering() {
    hipStream_t plain, apart, urgent, masked;
    hipEvent_t event, start, stop;
    hipFunction_t function;
    uint32_t mask = 1;
    OK(hipStreamCreate(&plain) || hipStreamCreateWithFlags(&apart, hipStreamNonBlocking));
    OK(hipStreamCreateWithPriority(&urgent, hipStreamNonBlocking, 0) || hipExtStreamCreateWithCUMask(&masked, 1, &mask));
    OK(hipEventCreate(&event) || hipEventCreate(&start) || hipEventCreate(&stop) || hipGetFuncBySymbol(&function, first));
    NAME(plain), NAME(apart), NAME(urgent), NAME(masked), NAME(event), NAME(start), NAME(stop);

    timed_first<<<1, 64>>>(10);
    timed_first<<<1, 64, 0, hipStreamLegacy>>>(10);
    timed_first<<<1, 64, 0, hipStreamPerThread>>>(10);
    OK(hipLaunchKernel_spt(first, 1, 64, arguments, 0, nullptr));
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, plain, arguments, nullptr));
    OK(hipExtLaunchKernel(first, 1, 64, arguments, 0, apart, start, stop, 0));
    OK(hipConfigureCall(1, 64, 0, urgent) || hipSetupArgument(&microseconds, 4, 0) || hipLaunchByPtr(first));
    OK(hipEventRecord(event, plain) || hipStreamWaitEvent(apart, event, 0) || hipEventRecord_spt(event, nullptr));
    OK(hipEventSynchronize(event) || hipStreamSynchronize(apart) || hipStreamSynchronize_spt(nullptr));
    OK(hipDeviceSynchronize() || hipStreamQuery(plain) || hipEventQuery(stop));

    // A failure leaves no link, and its error is still there to be read.
    EXPECT(hipLaunchKernel(first, 1, 1 << 20, arguments, 0, plain) != hipSuccess);
    EXPECT(hipGetLastError() != hipSuccess);

    void *memory;
    OK(hipSetDevice(1) || hipMalloc(&memory, 64));
    timed_first<<<1, 64>>>(10);
    hipStream_t far;
    OK(hipStreamCreate(&far) || hipDeviceSynchronize() || hipSetDevice(0) || hipFree(nullptr) || hipFree(memory));
    NAME(far);

    hipLaunchParams both[] = {{const_cast<void *>(first), 1, 64, arguments, 0, plain}, {const_cast<void *>(first), 1, 64, arguments, 0, far}};
    OK(hipExtLaunchMultiKernelMultiDevice(both, 2, 0) || hipLaunchCooperativeKernel(first, 1, 64, arguments, 0, plain));
    OK(hipStreamSynchronize(plain) || hipStreamDestroy(masked));
}

static volatile bool is_open;
static void hold_stream(void *) {
    while (!is_open) usleep(100);
}

// A call that is not to wait is made while its stream is held, so it hangs if it does wait. One that
// is to wait comes behind a kernel, and the test compares their ends.
#define PASSES(stream, call) \
    (is_open = false, OK(hipLaunchHostFunc(stream, hold_stream, nullptr) || (call)), is_open = true, OK(hipDeviceSynchronize()))
#define WAITS(stream, call) (timed_second<<<1, 64, 0, stream>>>(5000), OK((call) || hipDeviceSynchronize()))

static void blocking() {
    static char pageable[256];
    char *device, *other, *far, *pinned;
    hipStream_t stream, doomed;
    OK(hipSetDevice(1) || hipMalloc(&far, 256) || hipSetDevice(0));
    OK(hipMalloc(&device, 256) || hipMalloc(&other, 256) || hipHostMalloc(&pinned, 256));
    OK(hipStreamCreate(&stream) || hipStreamCreate(&doomed));
    NAME(stream), NAME(doomed);
    WAITS(0, hipMemcpy(device, pageable, 256, hipMemcpyHostToDevice));
    WAITS(0, hipMemcpy(pinned, device, 256, hipMemcpyDeviceToHost));
    PASSES(0, hipMemcpy(other, device, 256, hipMemcpyDeviceToDevice));
    PASSES(0, hipMemcpy(device, pageable, 0, hipMemcpyHostToDevice));
    PASSES(0, hipMemcpyPeer(far, 1, device, 0, 256));
    WAITS(0, hipMemcpyToSymbol(symbol, pageable, 256));
    WAITS(0, hipMemcpy2D(pageable, 16, device, 16, 16, 4, hipMemcpyDeviceToHost));
    WAITS(hipStreamPerThread, hipMemcpy_spt(pageable, device, 256, hipMemcpyDeviceToHost));
    WAITS(stream, hipMemcpyWithStream(device, pinned, 256, hipMemcpyHostToDevice, stream));
    WAITS(stream, hipMemcpyAsync(pageable, device, 256, hipMemcpyDeviceToHost, stream));
    WAITS(stream, hipMemcpyAsync(device, pageable, 256, hipMemcpyHostToDevice, stream));
    PASSES(stream, hipMemcpyAsync(device, pinned, 256, hipMemcpyHostToDevice, stream));
    PASSES(0, hipMemset(device, 1, 256));
    WAITS(0, hipMemset(device + 16, 1, 16));
    WAITS(0, hipMemset(pinned, 1, 16));
    PASSES(stream, hipMemsetAsync(device + 16, 1, 16, stream));
    WAITS(stream, hipFree(other));
    WAITS(stream, hipHostFree(pinned));
    WAITS(doomed, hipStreamDestroy(doomed));
}

static void polling() {
    hipStream_t stream;
    OK(hipStreamCreate(&stream) || hipLaunchHostFunc(stream, hold_stream, nullptr));
    NAME(stream);
    EXPECT(hipStreamQuery(stream) == hipErrorNotReady);
    timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    for (timespec now = used; (now.tv_sec - used.tv_sec) * 1e9 + now.tv_nsec - used.tv_nsec < 5e6;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    for (int poll = 0; hipStreamQuery(stream) == hipErrorNotReady; poll++) is_open = poll >= 20, usleep(10000);
}

static void graphs() {
    hipStream_t origin, branch;
    hipEvent_t fork, join;
    hipGraph_t captured, outer;
    hipGraphExec_t diamond, nested;
    hipGraphNode_t refused;
    hipGraphExecUpdateResult result;
    void *memory;
    OK(hipStreamCreate(&origin) || hipStreamCreate(&branch) || hipEventCreate(&fork) || hipEventCreate(&join));
    OK(hipMalloc(&memory, 64) || hipStreamBeginCapture(origin, hipStreamCaptureModeRelaxed));
    timed_first<<<1, 64, 0, origin>>>(10);
    OK(hipEventRecord(fork, origin) || hipStreamWaitEvent(branch, fork, 0) || hipMemsetAsync(memory, 0, 64, branch));
    timed_second<<<1, 64, 0, origin>>>(10);
    OK(hipEventRecord(join, branch) || hipStreamWaitEvent(origin, join, 0));
    timed_third<<<1, 64, 0, origin>>>(10);
    timed_first<<<1, 64, 0, hipStreamPerThread>>>(10);
    OK(hipStreamEndCapture(origin, &captured) || hipGraphInstantiate(&diamond, captured, nullptr, nullptr, 0));
    OK(hipGraphLaunch(diamond, origin) || hipGraphExecUpdate(diamond, captured, &refused, &result));

    hipGraphNode_t head, child;
    hipKernelNodeParams kernel = {64, nullptr, nullptr, 1, arguments, 0};
    OK(hipGetFuncBySymbol(reinterpret_cast<hipFunction_t *>(&kernel.func), first) || hipGraphCreate(&outer, 0));
    OK(hipGraphAddKernelNode(&head, outer, nullptr, 0, &kernel) || hipGraphAddChildGraphNode(&child, outer, &head, 1, captured));
    OK(hipGraphInstantiateWithFlags(&nested, outer, 0) || hipGraphExecKernelNodeSetParams(nested, head, &kernel));
    kernel.func = reinterpret_cast<void *>(timed_third);
    OK(hipGraphExecKernelNodeSetParams(nested, head, &kernel) || hipGraphNodeSetEnabled(nested, head, 0));
    OK(hipGraphLaunch(nested, branch) || hipDeviceSynchronize());
    NAME(origin), NAME(branch), NAME(diamond), NAME(nested);
}

static void pausing() {
    hipStream_t stream;
    roctx("roctxProfilerPause");
    OK(hipStreamCreate(&stream));
    NAME(stream);
    timed_first<<<1, 64, 0, stream>>>(10);
    OK(hipDeviceSynchronize());
    roctx("roctxProfilerResume");
    timed_second<<<1, 64, 0, stream>>>(10);
    OK(hipStreamSynchronize(stream));
}

static void repeating() {
    for (int launch = 0; launch < 300; launch++) timed_first<<<1, 64>>>(1);
    OK(hipDeviceSynchronize());
}

static void leaving() { timed_first<<<1, 64>>>(100000); }

static void killed() {
    repeating();
    raise(SIGKILL);
}

int main(int argc, char **argv) {
    name_thread("main");
    SCENARIO(ordering);
    SCENARIO(blocking);
    SCENARIO(polling);
    SCENARIO(graphs);
    SCENARIO(pausing);
    SCENARIO(repeating);
    SCENARIO(leaving);
    SCENARIO(killed);
    return 2;
}
