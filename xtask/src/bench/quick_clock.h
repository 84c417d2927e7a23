/* With QUICK_CLOCK, a clock for runs under valgrind. There the real one is a system call, too slow for roctap to set its
 * own clock by, so every event would take the path of a machine with no time-stamp counter. */
#pragma once
#include <time.h>

#ifdef QUICK_CLOCK
__attribute__((no_instrument_function)) int clock_gettime(clockid_t clock, struct timespec *now) {
    unsigned long ns = __builtin_ia32_rdtsc() / 4;
    (void)clock;
    *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}
#endif
