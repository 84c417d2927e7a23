// Small GPU programs of a known shape. Each runs in a range that has its scenario's name.
#include "hip_min.h"
#include "marked.h"

typedef struct hipGraphNode *hipGraphNode_t;
struct hipKernelNodeParams {
    dim3 block;
    void **extra;
    const void *function;
    dim3 grid;
    void **arguments;
    unsigned shared_bytes;
};
extern "C" {
hipError_t hipGraphCreate(hipGraph_t *, unsigned);
hipError_t hipGraphAddKernelNode(hipGraphNode_t *, hipGraph_t, const hipGraphNode_t *, size_t, const hipKernelNodeParams *);
hipError_t hipGraphAddEmptyNode(hipGraphNode_t *, hipGraph_t, const hipGraphNode_t *, size_t);
}

__global__ void timed_first(unsigned) {}
__global__ void timed_quick(unsigned) {}
__global__ void timed_middling(unsigned) {}
__global__ void timed_slow(unsigned) {}
__global__ void timed_last(unsigned) {}
__global__ void warm_up() {}

static hipStream_t stream;
static hipGraph_t graph;

static hipGraphNode_t add(void (*kernel)(unsigned), unsigned ms, const hipGraphNode_t *after = nullptr, size_t count = 1) {
    unsigned us = 1000 * ms;
    void *arguments[] = {&us};
    const hipKernelNodeParams parameters = {64, nullptr, (const void *)kernel, 1, arguments, 0};
    hipGraphNode_t node;
    OK(hipGraphAddKernelNode(&node, graph, after, after ? count : 0, &parameters));
    return node;
}

static void launch_twice(const char *name) {
    hipGraphExec_t executable;
    OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    for (int time = 0; time < 2; time++) IN_RANGE(name) OK(hipGraphLaunch(executable, stream) || hipStreamSynchronize(stream));
}

static void diamond() {
    hipGraphNode_t first = add(timed_first, 10);
    const hipGraphNode_t sides[] = {add(timed_quick, 5, &first), add(timed_slow, 25, &first)};
    add(timed_last, 5, sides, 2);
    launch_twice("diamond");
}

// Nothing joins the branches but the end of the graph.
static void fan_out() {
    hipGraphNode_t first = add(timed_first, 10);
    add(timed_quick, 5, &first), add(timed_slow, 25, &first), add(timed_middling, 15, &first);
    launch_twice("fan_out");
}

// The edges pass through a node that the GPU never reports.
static void empty_join() {
    hipGraphNode_t join;
    const hipGraphNode_t roots[] = {add(timed_quick, 5), add(timed_slow, 25), add(timed_middling, 15)};
    OK(hipGraphAddEmptyNode(&join, graph, roots, 3));
    add(timed_last, 5, &join);
    launch_twice("empty_join");
}

// The range closes while its kernels run, as a training step's does.
static void not_awaited() {
    IN_RANGE("not_awaited") {
        timed_first<<<1, 64, 0, stream>>>(30000);
        timed_last<<<1, 64, 0, stream>>>(5000);
    }
    timed_slow<<<1, 64, 0, stream>>>(20000);
    OK(hipDeviceSynchronize());
}

static void steps() {
    for (unsigned us : (unsigned[]){5000, 5000, 30000, 5000}) IN_RANGE("steps") {
        timed_first<<<1, 64, 0, stream>>>(us);
        OK(hipStreamSynchronize(stream));
    }
}

// One thread waits for the GPU, and the other for that thread.
static void waiting() {
    auto launch_and_wait = [](void *) -> void * {
        timed_slow<<<1, 64, 0, stream>>>(50000);
        OK(hipStreamSynchronize(stream));
        return nullptr;
    };
    IN_RANGE("waiting") on_a_thread(launch_and_wait, nullptr);
}

int main(int argc, char **argv) {
    OK(hipStreamCreate(&stream) || hipGraphCreate(&graph, 0));
    warm_up<<<1, 64, 0, stream>>>();
    OK(hipDeviceSynchronize());
    RUN_SCENARIO(argc, argv, CASE(diamond), CASE(fan_out), CASE(empty_join), CASE(not_awaited), CASE(steps), CASE(waiting));
}
