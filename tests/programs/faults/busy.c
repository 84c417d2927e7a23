/* busy COUNTS [CODE_OBJECT]
 *
 * Each thread repeats a function of its own, with a range inside and, on a GPU, a kernel that it waits for. After
 * each time it adds one to its word in the file COUNTS. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "marks.h"
#ifdef ON_GPU
#include "gpu.h"
#else
#include "../check.h"
#endif

enum { THREADS = 8 };

static volatile uint64_t *counts;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void work(const char *name, void *stream) {
    roctxRangePushA(name);
#ifdef ON_GPU
    launch(brief, stream, 1);
    OK(hipStreamSynchronize(stream));
#else
    (void)stream;
#endif
    pthread_mutex_lock(&turn);
    pthread_mutex_unlock(&turn);
    roctxRangePop();
}

/* A long name takes a thread through many chunks in a short time. */
#define PADDING "................................................................................"
#define STEP(n) static void step_##n(void *stream) { work("range_" #n PADDING PADDING, stream); }
STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)

static void *repeat(void *argument) {
    void (*const steps[THREADS])(void *) = {step_0, step_1, step_2, step_3, step_4, step_5, step_6, step_7};
    const size_t thread = (size_t)argument;
    void *stream = NULL;
#ifdef ON_GPU
    OK(hipStreamCreate(&stream));
#endif
    for (;;) {
        steps[thread](stream);
        /* So that all have their turn on few cores. */
        if (++counts[thread] % 128 == 0) sched_yield();
    }
    return NULL;
}

int main(int argc, char **argv) {
    EXPECT(argc > 1);
    counts = mmap(NULL, 8 * THREADS, PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    EXPECT(counts != MAP_FAILED);
#ifdef ON_GPU
    load_kernels(argv[2]);
#endif
    pthread_t thread;
    for (size_t i = 1; i < THREADS; i++) OK(pthread_create(&thread, NULL, repeat, (void *)i));
    repeat(0);
}
