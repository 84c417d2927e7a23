// Times an uncontended mutex and a launch, in the calling thread's own CPU time.
//
//   capture LAUNCHES
//
// The output is one JSON object, with the median of its batches for each.
#include "functions/traced.h"
#include "hip_min.h"

enum { BATCH = 100, LOCKS = 20000 };

__global__ void empty() {}

// Gives the median cost of one `action`. `between` runs after each batch, and is not timed.
template <class Action, class Between> static double median_ns(long batches, long batch, Action action, Between between) {
    long *costs = new long[batches];
    for (long at = 0; at < batches; at++) {
        long begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (long time = 0; time < batch; time++) action();
        costs[at] = clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns;
        between();
    }
    qsort(costs, batches, sizeof *costs, [](const void *a, const void *b) { return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b); });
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
    double launch_ns = median_ns(batches, BATCH, [] { empty<<<1, 64, 0, stream>>>(); }, [] { OK(hipStreamSynchronize(stream)); });
    double mutex_ns = median_ns(batches, LOCKS, [] { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); }, [] {});
    printf("{\"launch_ns\": %f, \"mutex_ns\": %f}\n", launch_ns, mutex_ns);
}
