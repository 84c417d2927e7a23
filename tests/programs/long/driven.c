/* Does what each line of its input says, `TAG COMMAND WORD COUNT`, and then prints `done TAG.` */
#define _GNU_SOURCE
#include "../functions/traced.h"
#include <errno.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma weak roctxMarkA
#pragma weak roctxNameOsThread
#pragma weak roctxRangePushA
#pragma weak roctxRangePop
#pragma weak roctxRangeStartA
#pragma weak roctxRangeStop
#pragma weak roctxProfilerPause
#pragma weak roctxProfilerResume

static char word[64];
static long count, threads;
static sem_t ready;

LEAF(leaf)

/* Each mark has the thread's number and its own, and is long, so that few fill a megabyte. */
UNTRACED static void numbered(long thread, long first, long end) {
    for (long number = first; number < end; number++) {
        char text[256];
        snprintf(text, sizeof text, "%ld:%0200ld", thread, number);
        roctxMarkA(text);
    }
}

UNTRACED static void *brief(void *unused) {
    leaf();
    roctxMarkA("brief");
    return unused;
}

/* Says when it has made `count` marks, and then blocks or, if it floods, goes on without end. */
UNTRACED static void *lasting(void *floods) {
    long thread = __atomic_fetch_add(&threads, 1, __ATOMIC_SEQ_CST), end = count;
    roctxNameOsThread(word);
    numbered(thread, 0, end);
    OK(sem_post(&ready));
    if (floods) numbered(thread, end, 1L << 62);
    for (;;) pause();
}

UNTRACED static void start_threads(long number, void *floods) {
    pthread_t thread;
    for (long i = 0; i < number; i++) OK(pthread_create(&thread, NULL, lasting, floods));
    for (long i = 0; i < number; i++)
        while (sem_wait(&ready)) {}
}

#define SPINNER(name)                                                      \
    APART static void name(void) {                                         \
        long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + count * 1000000;    \
        while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)                    \
            for (volatile int i = 0; i < 100000; i++) {}                   \
    }
SPINNER(spin_seen)
SPINNER(spin_unseen)

UNTRACED static void *outlive(void *unused) {
    roctxMarkA("last");
    return unused;
}

UNTRACED int main(int argc, char **argv) {
    char line[128], command[16];
    roctx_range_id_t started = 0;
    OK(sem_init(&ready, 0, 0));
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1) printf("done %s.\n", argv[1]);
    while (fgets(line, sizeof line, stdin)) {
        char tag[16];
        count = 1;
        if (sscanf(line, "%15s %15s %63s %ld", tag, command, word, &count) < 2) abort();
#define ON(name) if (!strcmp(command, name))
        ON("mark") for (long i = 0; i < count; i++) leaf(), roctxMarkA(word);
        ON("pause") roctxProfilerPause(0);
        ON("resume") roctxProfilerResume(0);
        ON("push") roctxRangePushA(word);
        ON("pop") roctxRangePop();
        ON("start") started = roctxRangeStartA(word);
        ON("stop") roctxRangeStop(started);
        ON("enter") PUSH(word);
        ON("leave") POP(word);
        ON("spin") strcmp(word, "seen") ? spin_unseen() : spin_seen();
        ON("brief") for (long i = 0; i < count; i++) on_a_thread(brief, NULL);
        ON("count") start_threads(1, NULL);
        ON("idle") {
            long number = count;
            count = 3;
            start_threads(number, NULL);
        }
        ON("flood") start_threads(2, &threads);
        ON("unshare") printf("unshare %d\n", unshare(CLONE_VM) ? errno : 0);
        ON("setuid") OK(setuid(getuid()));
        /* The child takes over the input. */
        if (!strcmp(command, "fork") || !strcmp(command, "spawn")) {
            int status;
            if (fork()) return wait(&status) < 0 || status;
            ON("spawn") return execl(argv[0], argv[0], tag, NULL);
        }
        printf("done %s.\n", tag);
        ON("pthread_exit") {
            pthread_t thread;
            OK(pthread_create(&thread, NULL, outlive, NULL));
            pthread_exit(NULL);
        }
    }
    return 0;
}
