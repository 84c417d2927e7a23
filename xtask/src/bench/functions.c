/* The instrumented program of the function benchmarks. It times its own loop, so start-up and exit
 * are in no figure.
 *
 * usage: functions calls|regions|tail ROUNDS, or functions steady ROUNDS NANOSECONDS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "quick_clock.h"
#include "tail.h"

#define UNTRACED __attribute__((no_instrument_function))
#define APART __attribute__((noinline))

/* Past the default throttle count, so that the timed loop is in a steady state. */
enum { WARM_UP_ROUNDS = 20000 };

__attribute__((weak)) void timemory_push_trace(const char *), timemory_pop_trace(const char *);

APART static void left(void) { __asm__ volatile(""); }

APART static void right(void) { __asm__ volatile(""); }

/* Three functions at two depths, so that no call repeats the one before it. */
APART static void parent(void) {
    left();
    right();
}

UNTRACED static void regions(void) {
    timemory_push_trace("parent");
    timemory_push_trace("left");
    timemory_pop_trace("left");
    timemory_push_trace("right");
    timemory_pop_trace("right");
    timemory_pop_trace("parent");
}

static struct tail tail;

/* One call, so that the percentile is of calls. */
UNTRACED static void watched(void) {
    left();
    tail_count(&tail);
}

static long steps = 1000000;
static unsigned long state = 1;

/* Each step waits for the one before it, as does each call. */
UNTRACED static void churn(void) {
    for (long i = 0; i < steps; i++) {
        state = state * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

APART static void steady(void) { churn(); }

UNTRACED static long time_rounds(void (*round)(void), long rounds) {
    unsigned long start = tail_clock_ns();
    for (long i = 0; i < rounds; i++) round();
    return (long)(tail_clock_ns() - start);
}

UNTRACED int main(int argc, char **argv) {
    if (argc < 3) return 2;
    long rounds = strtol(argv[2], NULL, 10), warm_up = WARM_UP_ROUNDS, calls_a_round = 3;
    void (*round)(void) = strcmp(argv[1], "regions") ? parent : regions;
    if (!strcmp(argv[1], "tail")) round = watched, calls_a_round = 1;
    if (argc > 3) {
        long least = time_rounds(churn, 1);
        for (int i = 0; i < 4; i++) {
            long ns = time_rounds(churn, 1);
            if (ns < least) least = ns;
        }
        steps = steps * strtol(argv[3], NULL, 10) / least;
        round = steady, warm_up = 0, calls_a_round = 1;
    }
    time_rounds(round, warm_up);
    tail_begin(&tail);
    long loop_ns = time_rounds(round, rounds);
    printf("{\"loop_ns\": %ld, \"loop_calls\": %ld, \"calls\": %ld, \"tail\": ", loop_ns,
           rounds * calls_a_round, (warm_up + rounds) * calls_a_round);
    tail_print(&tail);
    puts("}");
}
