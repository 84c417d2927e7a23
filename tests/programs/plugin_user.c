/* Calls a stand-in hipMalloc in awkward ways for a plugin to see. It prints "done" and ends with 7. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

static void call_at_exit(void) { call(1), OK(atexit(twice)); }

static void wait_for_a_signal(void) {
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    OK(pthread_sigmask(SIG_BLOCK, &user, NULL) || kill(getpid(), SIGUSR1));
    call(1);
    EXPECT(sigwaitinfo(&user, NULL) == SIGUSR1);
}

/* The probe will say that it cannot start, in the shell and then in the command. */
static void run_a_child(void) {
    call(1);
    OK(setenv("PROBE", "error", 1));
    OK(system("exec /bin/true"));
}

/* Has the kernel say that this thread has no timer slack, as it does of a real-time one. */
static void lose_slack(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_GET_TIMERSLACK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) || prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter));
    EXPECT(prctl(PR_GET_TIMERSLACK) == 0);
    run_a_child();
}

static void expect_an_unchanged_thread(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    OK(pthread_sigmask(SIG_BLOCK, NULL, &blocked));
    EXPECT(sigisemptyset(&blocked) && prctl(PR_GET_TIMERSLACK) != 50021);
    EXPECT(prctl(PR_MCE_KILL_GET, 0L, 0L, 0L, 0L) != PR_MCE_KILL_LATE);
}

int main(int argc, char **argv) {
    OK(register_hip_table(&table, allocate));
    expect_an_unchanged_thread();
    EXPECT(!dlerror());
    RUN_SCENARIO(argc, argv, {"twice", twice}, {"pointers", pointers}, {"threads", threads}, {"cancel", cancel},
                 {"closed_pipe", closed_pipe}, {"many", many}, {"fork_after_a_call", fork_after_a_call},
                 {"fork_during_a_hook", fork_during_a_hook}, {"exit_during_a_hook", exit_during_a_hook},
                 {"call_at_exit", call_at_exit}, {"wait_for_a_signal", wait_for_a_signal},
                 {"run_a_child", run_a_child}, {"lose_slack", lose_slack});
    puts("done");
    return 7;
}
