/* Times an uncontended mutex, in the calling thread's own CPU time.
 *
 * The output is the nanoseconds of a lock and an unlock, as the median of its batches. */
#include "functions/traced.h"

enum { BATCHES = 201, LOCKS = 20000 };

static int compare(const void *a, const void *b) {
    long one = *(const long *)a, other = *(const long *)b;
    return (one > other) - (one < other);
}

static void *do_nothing(void *unused) { return unused; }

int main(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    long costs[BATCHES];
    /* glibc takes a short cut in a process that has never had a second thread. */
    pthread_t other;
    OK(pthread_create(&other, NULL, do_nothing, NULL));
    OK(pthread_join(other, NULL));
    for (int batch = 0; batch < BATCHES; batch++) {
        long begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int lock = 0; lock < LOCKS; lock++) pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
        costs[batch] = clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns;
    }
    qsort(costs, BATCHES, sizeof *costs, compare);
    printf("%f\n", (double)costs[BATCHES / 2] / LOCKS);
}
