/* Functions that each use one resource, for measuring and for choosing among. */
#include "traced.h"
#include <rocprofiler-sdk-roctx/roctx.h>
#include <sys/mman.h>

#pragma weak roctxProfilerPause
#pragma weak roctxProfilerResume

LEAF(leaf)
LEAF(unseen)

APART static void sleeper(int ms) { sleep_ms(ms); }

APART static void spinner(void) {
    long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 30000000;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (volatile int i = 0; i < 100000; i++) {}
    }
}

APART static void toucher(void) {
    enum { BYTES = 64 << 20 };
    char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(memory != MAP_FAILED);
    /* It fails only where there are no huge pages to avoid. */
    madvise(memory, BYTES, MADV_NOHUGEPAGE);
    memset(memory, 1, BYTES);
}

static void using(void) {
    for (int ms = 2; ms <= 10; ms += 2) sleeper(ms);
    spinner();
    toucher();
}

static void *spin(void *unused) {
    spinner();
    return unused;
}

static void on_threads(void) {
    for (int i = 0; i < 3; i++) on_a_thread(spin, NULL);
}

/* As a daemon does. The numbers then go to a file, whose offset shows any stray read. */
static void closing_descriptors(void) {
    FILE *file = tmpfile();
    EXPECT(file && ftruncate(fileno(file), 4096) == 0);
    for (int number = 3; number < 1100; number++) dup2(fileno(file), number);
    spinner();
    EXPECT(lseek(fileno(file), 0, SEEK_CUR) == 0);
    OK(fclose(file));
}

APART static void io_read(void) { leaf(); }

APART static void io_write(void) { sleeper(20); }

APART static void compute(void) {
    PUSH("io_region");
    io_read();
    POP("io_region");
    leaf();
}

static void layers(void) {
    for (int i = 0; i < 2; i++) compute();
    io_write();
}

APART static void pauses(void) {
    roctxProfilerPause(0);
    unseen();
}

APART static void resumes(void) {
    unseen();
    roctxProfilerResume(0);
    leaf();
}

static void pausing(void) {
    leaf();
    pauses();
    unseen();
    PUSH("unseen");
    resumes();
    POP("unseen");
    compute();
}

UNTRACED int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(using), CASE(on_threads), CASE(closing_descriptors), CASE(layers),
                 CASE(pausing));
}
