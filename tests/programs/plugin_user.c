/* Calls a stand-in hipMalloc in awkward ways for a plugin to see. It prints "done" and ends with 7. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <sys/stat.h>
#include <sys/wait.h>

#pragma weak roctxRangePushA

static hip_table table;
static _Atomic long allocations;

void *__libc_malloc(size_t);
void *malloc(size_t bytes) {
    allocations++;
    return __libc_malloc(bytes);
}

/* Refuses a pointer into the first page. */
static int allocate(void **pointer, size_t bytes) {
    if ((size_t)pointer < 4096) return 1;
    *pointer = (void *)(bytes << 12);
    return 0;
}

static void call(size_t bytes) {
    void *pointer = NULL;
    errno = EDOM;
    OK(table.slots[HIP_ID(hipMalloc)](&pointer, bytes));
    EXPECT(errno == EDOM && pointer == (void *)(bytes << 12));
}

static void *call_on_thread(void *bytes) {
    call((size_t)bytes);
    return NULL;
}

static pthread_t start_thread(void *(*body)(void *), size_t argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, (void *)argument));
    return thread;
}

static void twice(void) { call(1), call(2); }

static void pointers(void) {
    void *unused;
    call(1);
    EXPECT(table.slots[HIP_ID(hipMalloc)](NULL, 2) == 1 && table.slots[HIP_ID(hipMalloc)]((void **)0x8, 3) == 1);
    EXPECT(table.slots[HIP_ID(hipFree)] == allocate && !table.slots[HIP_ID(hipFree)](&unused, 4));
    EXPECT(roctxRangePushA("outer") == 0 && roctxRangePushA(NULL) == 1);
}

static void threads(void) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++) all[i] = start_thread(call_on_thread, 1);
    for (int i = 0; i < 4; i++) OK(pthread_join(all[i], NULL));
    call(1);
}

static void *call_while_cancelled(void *has_called) {
    OK(pthread_cancel(pthread_self()));
    call(1);
    *(int *)has_called = 1;
    pthread_testcancel();
    return NULL;
}

static void cancel(void) {
    int has_called = 0;
    void *result;
    OK(pthread_join(start_thread(call_while_cancelled, (size_t)&has_called), &result));
    EXPECT(has_called && result == PTHREAD_CANCELED);
}

static void closed_pipe(void) {
    int ends[2];
    EXPECT(!pipe(ends) && !close(ends[0]) && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    twice();
}

static void *call_without_allocating(void *unused) {
    call(1);
    long before = allocations;
    for (int i = 0; i < 1000; i++) call(1);
    EXPECT(before > 0 && allocations == before);
    return unused;
}

static void many(void) { OK(pthread_join(start_thread(call_without_allocating, 0), NULL)); }

static void fork_and_call(int calls) {
    pid_t child = fork();
    if (!child) {
        for (int i = 0; i < calls; i++) call(1);
        exit(0);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_after_a_call(void) { call(1), fork_and_call(1); }

/* The probe reads the pipe in its hook for size 0. The hook returns when the result is closed. */
static int hold_a_hook(pthread_t *thread) {
    OK(mkfifo("pipe", 0600));
    *thread = start_thread(call_on_thread, 0);
    return open("pipe", O_WRONLY);
}

static void fork_during_a_hook(void) {
    pthread_t thread;
    int held = hold_a_hook(&thread);
    fork_and_call(0);
    fork_and_call(3);
    OK(close(held) || pthread_join(thread, NULL));
}

static void exit_during_a_hook(void) {
    pthread_t thread;
    static int held;
    EXPECT((held = hold_a_hook(&thread)) >= 0);
}

int main(int argc, char **argv) {
    OK(register_hip_table(&table, allocate));
    EXPECT(!dlerror());
    RUN_SCENARIO(argc, argv, {"twice", twice}, {"pointers", pointers}, {"threads", threads}, {"cancel", cancel},
                 {"closed_pipe", closed_pipe}, {"many", many}, {"fork_after_a_call", fork_after_a_call},
                 {"fork_during_a_hook", fork_during_a_hook}, {"exit_during_a_hook", exit_during_a_hook});
    puts("done");
    return 7;
}
