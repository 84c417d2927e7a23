/* One thread that does one known thing after another. */
#include "sampled.h"
#include <rocprofiler-sdk-roctx/roctx.h>

#pragma weak roctxRangePushA
#pragma weak roctxRangePop
#pragma weak roctxProfilerPause
#pragma weak roctxProfilerResume

BURNER(before)
BURNER(during)
BURNER(after)
BURNER(solve_dyninst)

static void steady(void) { during(500); }

static void suffixed(void) { solve_dyninst(100); }

/* For a delay of a second. A busy machine has ten times what the first phase needs. */
static void delayed(void) {
    before(50);
    sleep_ms(1200);
    after(200);
}

APART static void recurse(int depth) {
    if (depth > 1) recurse(depth - 1);
    else burn(100);
}

APART static void shallow(void) { recurse(5); }

APART static void deep(void) { recurse(300); }

static void depths(void) {
    shallow();
    deep();
}

APART static void reading_zeros(void) {
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    long start_ns = cpu_ns();
    FOR_MS(400) EXPECT(read(zeros, buffer, sizeof buffer) > 0);
    say("reading_zeros", cpu_ns() - start_ns);
    close(zeros);
}

static void in_kernel(void) {
    before(200);
    reading_zeros();
    after(200);
}

static void pausing(void) {
    before(100);
    roctxProfilerPause(0);
    during(200);
    sleep_ms(100);
    roctxProfilerResume(0);
    after(100);
}

static void resuming(void) {
    before(100);
    roctxProfilerResume(0);
    after(100);
}

static void ranged(void) {
    before(100);
    roctxRangePushA("solve");
    during(200);
    roctxRangePop();
    after(100);
}

/* Some arithmetic for each page keeps the samples in this function many. */
APART static void touching(size_t bytes) {
    char *memory = guarded(bytes);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += 4096) {
        memory[at] = 1;
        COUNT_TO(10000);
    }
}

APART static void yielding(void) {
    for (int i = 0; i < 200; i++) {
        sleep_ms(1);
        COUNT_TO(1000000);
    }
}

static void using(void) {
    before(100);
    touching(128 << 20);
    yielding();
    after(100);
}

static void growing(void) {
    sleep_ms(300);
    touching(128 << 20);
    sleep_ms(300);
    say("process_ns", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(steady), CASE(suffixed), CASE(delayed), CASE(depths), CASE(in_kernel),
                 CASE(pausing), CASE(resuming), CASE(ranged), CASE(using), CASE(growing));
    return 0;
}
