/* Times loops in rounds, on each of two threads alone and then on both at once. */
#pragma once
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)

static void make_calls(long count), make_mixed_calls(long count);
static long loop_length;

static double now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void read_clock(long count) {
    struct timespec now;
    for (long i = 0; i < count; i++) clock_gettime(CLOCK_BOOTTIME, &now);
}

/* Keeps a core as busy as a traced call does, and shares nothing. If this slows down on two
 * threads, the two processors are halves of one core, or something else is running. */
static void do_arithmetic(long count) {
    uint64_t a = 1, b = 2, c = 3, d = 4;
    for (long i = 0; i < 16 * count; i++) {
        a += 3, b ^= 5, c -= 7, d += 11;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
    }
}

static pthread_barrier_t together;
static cpu_set_t allowed;

/* Times a loop on each thread alone and then on both at once. Each thread is compared with itself
 * on its own processor, since two processors need not be equally fast. */
static void time_loop(int self, void (*loop)(long), const char *name, const char *after) {
    static double alone_ns[2], both_ns[2], both_cpu_ns[2];
    for (int turn = 0; turn < 3; turn++) {
        pthread_barrier_wait(&together);
        if (turn != self && turn != 2) continue;
        double start = now_ns(CLOCK_BOOTTIME), cpu_start = now_ns(CLOCK_THREAD_CPUTIME_ID);
        loop(loop_length);
        both_cpu_ns[self] = (now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_start) / (double)loop_length;
        (turn == 2 ? both_ns : alone_ns)[self] = (now_ns(CLOCK_BOOTTIME) - start) / (double)loop_length;
    }
    pthread_barrier_wait(&together);
    if (self == 0) {
        printf("\"%s\": {\"alone_ns\": %f, \"both_ns\": %f, \"both_cpu_ns\": %f}%s", name,
               (alone_ns[0] + alone_ns[1]) / 2, (both_ns[0] + both_ns[1]) / 2, (both_cpu_ns[0] + both_cpu_ns[1]) / 2,
               after);
    }
}

static void pin_to_allowed_cpu(int nth) {
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) CPU_SET(cpu, &one);
    }
    CHECK(sched_setaffinity(0, sizeof one, &one));
}

static long rounds;

static void *run_rounds(void *is_second) {
    int self = is_second != NULL;
    make_calls(loop_length); /* warms up, and starts any helper thread while it may still run anywhere */
    pin_to_allowed_cpu(self);
    for (long round = 0; round < rounds; round++) {
        if (self == 0) printf("%s{", round ? ", " : "");
        time_loop(self, read_clock, "clock", ", ");
        time_loop(self, make_calls, "call", ", ");
        time_loop(self, make_mixed_calls, "mixed", ", ");
        time_loop(self, do_arithmetic, "control", "}");
    }
    return NULL;
}

static void time_rounds(long count) {
    pthread_t other;
    rounds = count;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2);
    printf("\"rounds\": [");
    CHECK(pthread_barrier_init(&together, NULL, 2) || pthread_create(&other, NULL, run_rounds, &rounds));
    run_rounds(NULL);
    pthread_join(other, NULL);
    printf("], ");
}
