// Launches kernels on one stream, in batches.
//
//   launches cost COUNT    gives each batch's CPU time for a launch, on the calling thread
//   launches tail COUNT    times each launch
//
// The output is one JSON object.
#include "../tail.h"
#include "functions/traced.h"
#include "hip_min.h"

enum { BATCH = 500, PLUG_US = 3000 };

__global__ void scale(float *, const float *, float, unsigned) {}
__global__ void timed_plug(unsigned) {}

static hipStream_t stream;
static struct tail tail;

static void launch_batch(bool times_each) {
    tail_resume(&tail);
    for (unsigned at = 0; at < BATCH; at++) {
        scale<<<1, 64, 0, stream>>>(nullptr, nullptr, 2.0f, at);
        if (times_each) tail_count(&tail);
    }
}

int main(int argc, char **argv) {
    long batches = argc == 3 ? strtol(argv[2], nullptr, 10) / BATCH : 0;
    EXPECT(batches > 0);
    bool times_each = !strcmp(argv[1], "tail");
    long *costs = new long[batches];
    OK(hipStreamCreate(&stream));
    tail_begin(&tail);
    for (long at = 0; at < batches; at++) {
        // A batch is queued behind a long kernel, so that the virtual GPU's thread sleeps meanwhile.
        timed_plug<<<1, 64, 0, stream>>>(PLUG_US);
        long begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        launch_batch(times_each);
        costs[at] = clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns;
        OK(hipStreamSynchronize(stream));
    }
    printf("{\"launch_ns\": [");
    for (long at = 0; at < batches; at++) printf("%s%f", at ? ", " : "", (double)costs[at] / BATCH);
    printf("], \"tail\": ");
    tail_print(&tail);
    puts("}");
    delete[] costs;
}
