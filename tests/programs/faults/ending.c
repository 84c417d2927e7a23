/* ending HOW CODE_OBJECT MICROSECONDS
 *
 * Finishes 50 kernels and leaves one running for that long, with a thread inside the call that waits for it and
 * two more that make calls without end. It says that it is ready, and ends once its input does. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

#include "gpu.h"
#include "marks.h"

static void say(const char *line) { EXPECT(write(1, line, strlen(line)) > 0); }

static void *wait_for(void *stream) {
    hipStreamSynchronize(stream);
    for (;;) pause();
    return NULL;
}

static void *keep_calling(void *unused) {
    for (;; usleep(200)) roctxMarkA("busy");
    return unused;
}

static void *call_exit(void *unused) {
    exit(4);
    return unused;
}

static void say_exit_handler(void) { say("exit handler\n"); }

static void die_of(int number) {
    say("signal handler\n");
    signal(number, SIG_DFL);
    raise(number);
}

static void exit_from(int number) {
    say("signal handler\n");
    exit(number);
}

static pthread_t start(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, routine, argument));
    return thread;
}

static volatile sig_atomic_t is_parked;

static void stay(int number) {
    for (is_parked = number;;) pause();
}

/* Keeps a thread where it is. With or without roctap, HIP's destructor frees the signal that it polls. */
static void park(pthread_t thread) {
    signal(SIGUSR1, stay);
    OK(pthread_kill(thread, SIGUSR1));
    while (!is_parked) usleep(1000);
}

static void crash(void) {
    volatile int *volatile nowhere = NULL;
    *nowhere = 0; /* cppcheck-suppress nullPointer */
}

int main(int argc, char **argv) {
    EXPECT(argc == 4);
#define IS(way) !strcmp(argv[1], way)
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        OK(sigaction(number, NULL, &action));
        EXPECT(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    void *stream;
    load_kernels(argv[2]);
    OK(hipStreamCreate(&stream));
    for (int i = 0; i < 50; i++) launch(brief, stream, 1);
    OK(hipStreamSynchronize(stream));
    /* Enough quick calls for the function tracer to stop timing them. */
    for (int i = 0; i < 3000; i++) OK(hipStreamSynchronize(stream));
    OK(atexit(say_exit_handler));
    OK(at_quick_exit(say_exit_handler));
    if (IS("handled_segv")) signal(SIGSEGV, die_of);
    if (IS("handled_abort")) signal(SIGABRT, die_of);
    if (IS("handled_term")) signal(SIGTERM, exit_from);
    start(keep_calling, NULL);
    start(keep_calling, NULL);
    roctxRangePushA("to the end");
    launch(last, stream, (unsigned)atol(argv[3]));
    const pthread_t waiter = IS("return_alone") ? 0 : start(wait_for, stream);
    say("ready\n");
    char unused;
    EXPECT(read(0, &unused, 1) == 0);
    if (waiter) park(waiter);

    if (IS("return") || IS("return_alone")) return 3;
    if (IS("exit_in_thread")) start(call_exit, NULL);
    if (IS("_exit")) _exit(5);
    if (IS("quick_exit")) quick_exit(6);
    if (IS("system_call")) syscall(SYS_exit_group, 7);
    if (IS("abort") || IS("handled_abort")) abort();
    if (IS("segv") || IS("handled_segv")) crash();
    if (IS("term") || IS("handled_term")) raise(SIGTERM);
    if (IS("kill")) raise(SIGKILL);
    for (;;) pause();
}
