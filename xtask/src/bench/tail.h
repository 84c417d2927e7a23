/* The slowest of a loop's calls, in memory that does not grow with their number.
 *
 * One reading of the time-stamp counter ends a call and begins the next, so a call's time has that reading in it,
 * and nothing between two calls goes unseen. */
#pragma once
#include <stdio.h>
#include <time.h>

#define TAIL_FUNCTION static inline __attribute__((no_instrument_function, unused))

/* Each power of two has 32 bins, so a percentile is at most 3% too high. */
enum { TAIL_BITS = 5, TAIL_STALL_NS = 100000 };

struct tail {
    unsigned long bins[64 << TAIL_BITS], calls, worst, last, first_ticks, first_ns;
};

TAIL_FUNCTION unsigned long tail_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000UL + now.tv_nsec;
}

/* Leaves out the time since the last call. */
TAIL_FUNCTION void tail_resume(struct tail *tail) { tail->last = __builtin_ia32_rdtsc(); }

TAIL_FUNCTION void tail_begin(struct tail *tail) {
    __builtin_memset(tail, 0, sizeof *tail);
    tail->first_ns = tail_clock_ns();
    tail->first_ticks = tail->last = __builtin_ia32_rdtsc();
}

/* Follows each call. */
TAIL_FUNCTION void tail_count(struct tail *tail) {
    unsigned long now = __builtin_ia32_rdtsc(), ticks = now - tail->last;
    int shift = 63 - TAIL_BITS - __builtin_clzl(ticks | 1UL << TAIL_BITS);
    tail->bins[((unsigned long)shift << TAIL_BITS) + (ticks >> shift)]++;
    tail->calls++, tail->last = now;
    if (ticks > tail->worst) tail->worst = ticks;
}

/* Prints a JSON object. */
TAIL_FUNCTION void tail_print(const struct tail *tail) {
    double tick_ns = (double)(tail_clock_ns() - tail->first_ns) / (double)(__builtin_ia32_rdtsc() - tail->first_ticks);
    double median_ns = 0, rare_ns = 0;
    unsigned long below = 0, stalls = 0;
    for (unsigned long bin = 0; bin < 64 << TAIL_BITS; bin++) {
        if (!tail->bins[bin]) continue;
        unsigned long shift = bin >> TAIL_BITS ? (bin >> TAIL_BITS) - 1 : 0;
        double top_ns = (double)((bin - (shift << TAIL_BITS) + 1) << shift) * tick_ns;
        if (2 * below < tail->calls) median_ns = top_ns;
        if (1000 * below < 999 * tail->calls) rare_ns = top_ns;
        if (top_ns > TAIL_STALL_NS) stalls += tail->bins[bin];
        below += tail->bins[bin];
    }
    printf("{\"calls\": %lu, \"median_ns\": %f, \"rare_ns\": %f, \"worst_ns\": %f, \"stalls\": %lu}", tail->calls,
           median_ns, rare_ns, (double)tail->worst * tick_ns, stalls);
}
