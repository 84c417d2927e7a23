// Times an uncontended mutex and a launch, in the calling thread's own CPU time.
//
//   capture LAUNCHES
//
// The output is one JSON object, with the median of its batches for each.
#include "functions/traced.h"
#include "hip_min.h"

enum { BATCH = 100, LOCKS = 20000 };

__global__ void empty() {}
__global__ void timed_plug(unsigned) {}

static int compare(const void *a, const void *b) {
    long one = *(const long *)a, other = *(const long *)b;
    return (one > other) - (one < other);
}

// Gives the median cost of one `action`. `before` runs ahead of each batch, and is not timed.
template <class Action, class Before> static double median_ns(long batches, long batch, Action action, Before before) {
    long *costs = new long[batches];
    for (long at = 0; at < batches; at++) {
        before();
        long begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (long time = 0; time < batch; time++) action();
        costs[at] = clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns;
    }
    qsort(costs, batches, sizeof *costs, compare);
    double median = (double)costs[batches / 2] / batch;
    delete[] costs;
    return median;
}

int main(int argc, char **argv) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static hipStream_t stream;
    long batches = argc == 2 ? strtol(argv[1], nullptr, 10) / BATCH : 0;
    EXPECT(batches > 0);
    // The runtime starts threads, so glibc no longer takes its short cut for a process with one.
    OK(hipStreamCreate(&stream));
    // A batch is queued behind a long kernel, so that the virtual GPU's thread sleeps meanwhile.
    auto plug = [] {
        OK(hipStreamSynchronize(stream));
        timed_plug<<<1, 64, 0, stream>>>(5000);
    };
    double launch_ns = median_ns(batches, BATCH, [] { empty<<<1, 64, 0, stream>>>(); }, plug);
    OK(hipStreamSynchronize(stream));
    double mutex_ns = median_ns(batches, LOCKS, [] { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); }, [] {});
    printf("{\"launch_ns\": %f, \"mutex_ns\": %f}\n", launch_ns, mutex_ns);
}
