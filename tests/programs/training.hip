// The shape of a training loop, for the picture of the HTML report. One stream computes, one loads
// the next batch, and one reduces each layer's gradients while the layer before it is computed.
#include "hip_min.h"
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// `roctap record` supplies these.
#pragma weak roctxRangePushA
#pragma weak roctxRangePop

#define CHECK(call) do { if (hipError_t e = (call)) { printf("FAIL %s: %s\n", #call, hipGetErrorName(e)); exit(1); } } while (0)

// The virtual device reads the duration, in microseconds, from the first argument of a "timed_" kernel.
namespace timed_net {
template <class T, int Tile> __global__ void gemm(unsigned) {}
template <class T> __global__ void attention(unsigned) {}
__global__ void gradient(unsigned) {}
__global__ void all_reduce(unsigned) {}
__global__ void adam(unsigned) {}
__global__ void decode_next_batch(unsigned) {}
}
using namespace timed_net;

const size_t BATCH_BYTES = 16 << 20;
const int LAYERS = 2;

static hipStream_t compute, load, reduce;
static hipEvent_t computed, reduced;
static void *batch;

template <class F> static void range(const char *name, F work) {
    if (roctxRangePushA) roctxRangePushA(name);
    work();
    if (roctxRangePop) roctxRangePop();
}

static void step() {
    void *input, *activations;
    range("prepare", [&] {
        CHECK(hipMalloc(&input, BATCH_BYTES));
        usleep(30000);
    });
    range("forward", [&] {
        CHECK(hipMalloc(&activations, 12 * BATCH_BYTES));
        CHECK(hipMemcpyAsync(input, batch, BATCH_BYTES, hipMemcpyHostToDevice, load));
        decode_next_batch<<<512, 256, 0, load>>>(70000);
        for (int layer = 0; layer < LAYERS; layer++) {
            gemm<float, 128><<<1024, 256, 0, compute>>>(36000);
            attention<float><<<256, 256, 0, compute>>>(24000);
        }
        CHECK(hipStreamSynchronize(compute));
    });
    range("backward", [&] {
        for (int layer = 0; layer < LAYERS; layer++) {
            gradient<<<1024, 256, 0, compute>>>(60000);
            CHECK(hipEventRecord(computed, compute));
            CHECK(hipStreamWaitEvent(reduce, computed, 0));
            all_reduce<<<32, 256, 0, reduce>>>(50000);
        }
        CHECK(hipEventRecord(reduced, reduce));
        CHECK(hipStreamWaitEvent(compute, reduced, 0));
        adam<<<512, 256, 0, compute>>>(25000);
        CHECK(hipDeviceSynchronize());
    });
    CHECK(hipFree(activations));
    CHECK(hipFree(input));
}

int main() {
    void *weights;
    hipStream_t *streams[] = {&compute, &load, &reduce};
    for (hipStream_t *stream : streams) CHECK(hipStreamCreate(stream));
    CHECK(hipEventCreate(&computed));
    CHECK(hipEventCreate(&reduced));
    CHECK(hipHostMalloc(&batch, BATCH_BYTES, 0));
    CHECK(hipMalloc(&weights, 8 * BATCH_BYTES));
    for (int number = 0; number < 12; number++) {
        char name[16];
        snprintf(name, sizeof name, "step %d", number);
        range(name, step);
    }
    CHECK(hipFree(weights));
    CHECK(hipHostFree(batch));
}
