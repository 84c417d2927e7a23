/* Patterns of work that a sampler easily weighs wrongly. */
#include "sampled.h"

static int zeros;
static long threads_ns;

APART static void *short_reader(void *unused) {
    static char block[1 << 16];
    do
        for (int i = 0; i < 20; i++) EXPECT(read(zeros, block, sizeof block) > 0);
    while (cpu_ns() < MS / 2);
    threads_ns += cpu_ns();
    return unused;
}

/* Each thread ends well within one period, and is nearly always in the kernel. */
static void short_in_kernel(void) {
    zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 2000; i++) join(start(short_reader, NULL));
    say("threads", threads_ns);
}

/* The sampler's thread gets the core just when this one blocks. */
static void napping(void) {
    const long start_ns = wall_ns();
    while (wall_ns() < start_ns + 1500 * MS) {
        COUNT_TO(500000UL);
        usleep(500);
    }
    say("life", wall_ns() - start_ns);
}

#define UNTIL(end_ns) while (cpu_ns() < (end_ns)) COUNT_TO(50000UL)

APART static void brief(long end_ns) { UNTIL(end_ns); }

APART static void middling(long end_ns) { UNTIL(end_ns); }

APART static void lengthy(long end_ns) { UNTIL(end_ns); }

/* A cycle is exactly three periods of the default rate. */
static void cycling(void) {
    const long start_ns = cpu_ns();
    for (long at_ns = start_ns; at_ns < start_ns + 3000 * MS; at_ns += 10 * MS) {
        brief(at_ns + 3 * MS / 2);
        lengthy(at_ns + 10 * MS);
    }
}

/* Splits 20 ms 60/30/10. That is a whole number of the kernel's ticks, at any of its rates. */
static void with_the_tick(void) {
    const long start_ns = cpu_ns();
    for (long at_ns = start_ns; at_ns < start_ns + 3000 * MS; at_ns += 20 * MS) {
        lengthy(at_ns + 12 * MS);
        middling(at_ns + 18 * MS);
        brief(at_ns + 20 * MS);
    }
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(short_in_kernel), CASE(napping), CASE(cycling), CASE(with_the_tick));
    return 0;
}
