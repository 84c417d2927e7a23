/* The program of the sampling benchmarks. It spins 30 calls below `main`, reading the time-stamp
 * counter, and adds up the gaps between readings: the time that something else took from it.
 *
 * usage: sampling steady|changing MILLISECONDS [SIGNAL]
 *
 * `changing` takes another of 2^28 paths every 50 microseconds, so no stack is like the last. With a
 * signal, its handler is timed from outside. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define APART __attribute__((noipa))

/* With `descend` above them and `spin` below, these make 30 frames. */
enum { LEVELS = 28, GAP_NS = 500, LONG_GAP_NS = 200000, PATH_NS = 50000, MOST_TIMED = 1 << 16 };

typedef unsigned long ticks;
static ticks least_gap, long_gap, gaps[2], spin_until;
static double tick_ns;
static void *in_main;

static long clock_ns(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now)) exit(1);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void calibrate(void) {
    const struct timespec pause = {0, 1000000};
    long start_ns = clock_ns(CLOCK_MONOTONIC);
    ticks start = __rdtsc();
    while (clock_ns(CLOCK_MONOTONIC) - start_ns < 5000000) nanosleep(&pause, NULL);
    tick_ns = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / (__rdtsc() - start);
    least_gap = GAP_NS / tick_ns;
    long_gap = LONG_GAP_NS / tick_ns;
}

APART static void spin(unsigned long path) {
    (void)path;
    /* Gives the function a frame in the build with frame pointers, as GCC leaves a leaf without. */
#ifdef FRAME_POINTERS
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
#endif
    for (ticks last = __rdtsc(), now; last < spin_until; last = now)
        if ((now = __rdtsc()) - last > least_gap) gaps[now - last > long_gap] += now - last;
}

static void (*const levels[LEVELS + 1][2])(unsigned long);

#ifdef DEEP
/* Ten laps of the levels and 18 frames of this make 300. */
APART static void bottom(unsigned long path) {
    static int depth;
    depth++;
    (depth < 10 ? levels[0][0] : depth < 18 ? bottom : spin)(path);
    depth--;
}
#else
#define bottom spin
#endif

/* Frames differ in size, as real ones do. */
#define FUNCTION(name, level)                              \
    APART static void name(unsigned long path) {           \
        char room[16 + 16 * (level % 7)];                  \
        levels[level + 1][path & 1](path >> 1);            \
        __asm__ volatile("" : : "r"(room) : "memory");     \
    }
#define DEFINE(level) FUNCTION(left_##level, level) FUNCTION(right_##level, level)
#define LIST(level) {left_##level, right_##level},
#define EACH_LEVEL(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) \
    X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27)
EACH_LEVEL(DEFINE)
static void (*const levels[LEVELS + 1][2])(unsigned long) = {EACH_LEVEL(LIST){bottom, bottom}};

APART static void descend(ticks length, ticks path_length) {
    unsigned long random = 1;
    in_main = __builtin_return_address(0);
    for (ticks end = __rdtsc() + length; __rdtsc() < end;) {
        random = random * 6364136223846793005 + 1442695040888963407;
        spin_until = __rdtsc() + path_length;
        levels[0][random >> 63](random >> 33);
    }
}

/* The kernel's own structure, as libc refuses the signals that it reserves. */
static struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags, restorer, mask;
} wrapped;
static ticks handler_ticks[MOST_TIMED];
static int timed;

static void time_handler(int signal, siginfo_t *info, void *context) {
    unsigned core;
    ticks start = __rdtscp(&core);
    wrapped.handler(signal, info, context);
    ticks end = __rdtscp(&core);
    /* roctap's slow timer takes no sample of a program that stays out of the kernel, and its quick
     * returns would flatter the median. */
    if (info->si_code != SI_TIMER && timed < MOST_TIMED) handler_ticks[timed++] = end - start;
}

static void wrap_handler(int signal) {
    if (syscall(SYS_rt_sigaction, signal, NULL, &wrapped, 8) || !(wrapped.flags & SA_SIGINFO)) {
        fprintf(stderr, "signal %d has no handler to time\n", signal);
        exit(1);
    }
    struct kernel_action wrapper = wrapped;
    wrapper.handler = time_handler;
    if (syscall(SYS_rt_sigaction, signal, &wrapper, NULL, 8)) exit(1);
}

/* The CPU time of this process's other threads, and of the recorder that started it. */
static long helpers_ns(void) {
    clockid_t parent;
    if (clock_getcpuclockid(getppid(), &parent)) exit(1);
    return clock_ns(parent) + clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    calibrate();
    long loop_ns = atol(argv[2]) * 1000000, helpers_before = helpers_ns();
    if (argc > 3) wrap_handler(atoi(argv[3]));
    descend(loop_ns / tick_ns, (strcmp(argv[1], "changing") ? loop_ns : PATH_NS) / tick_ns);
    int count = timed;
    printf("{\"loop_ns\": %ld, \"short_gaps_ns\": %.0f, \"long_gaps_ns\": %.0f, \"helpers_ns\": %ld, "
           "\"thread_ns\": %ld, \"in_main\": %lu, \"handler_ns\": [",
           loop_ns, gaps[0] * tick_ns, gaps[1] * tick_ns, helpers_ns() - helpers_before,
           clock_ns(CLOCK_THREAD_CPUTIME_ID), (unsigned long)in_main);
    for (int i = 0; i < count; i++) printf("%s%.0f", i ? ", " : "", handler_ticks[i] * tick_ns);
    puts("]}");
    return 0;
}
