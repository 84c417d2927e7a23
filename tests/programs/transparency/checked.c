/* Gives every plugin something to do on several threads, with stand-ins for the runtime. It is a tool too. */
#define _GNU_SOURCE
#include "one_tool.h"

#include <rocprofiler-sdk-roctx/roctx.h>
#include <sys/wait.h>

#pragma weak roctxRangePushA
#pragma weak roctxRangePop

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void subscribe(void) {
    buffer_kind(new_buffer(4096, 2048, ROCPROFILER_BUFFER_POLICY_LOSSLESS), BUFFERED(HIP_RUNTIME_API));
}

static void *work(void *unused) {
    for (int round = 0; round < 10; round++) {
        roctxRangePushA("round");
        OK(pthread_mutex_lock(&lock));
        make_calls(100);
        OK(pthread_mutex_unlock(&lock));
        pthread_barrier_wait(&barrier);
        roctxRangePop();
    }
    return unused;
}

int main(int argc, char **argv) {
    (void)argv;
    start(subscribe);
    if (argc > 1) {
        /* The only reads of this block are ours. */
        char *volatile message = strdup("freed");
        free(message);
        // cppcheck-suppress deallocret
        return roctxRangePushA(message) < 0;
    }
    OK(pthread_barrier_init(&barrier, NULL, THREADS));
    on_threads(THREADS, work);
    int status;
    if (!fork()) return make_calls(7), 0;
    EXPECT(wait(&status) > 0);
    return status != 0;
}
