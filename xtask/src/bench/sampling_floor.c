/* The least that any sampler with a perf clock and a signal can cost. Preloaded, it gives the first
 * thread the kind of clock that roctap uses, at FLOOR_HZ, and a handler that only counts. The count
 * goes to the file FLOOR_FILE. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile sig_atomic_t signals;

static void count(int number) {
    (void)number;
    signals++;
}

_Noreturn static void fail(const char *what) {
    perror(what);
    _exit(1);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    if (value) return value;
    fprintf(stderr, "%s is not set\n", name);
    _exit(1);
}

__attribute__((constructor)) static void start(void) {
    const struct sigaction action = {.sa_handler = count, .sa_flags = SA_RESTART};
    const struct f_owner_ex owner = {F_OWNER_TID, getpid()};
    struct perf_event_attr clock = {
        .size = sizeof clock,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000000 / atol(variable("FLOOR_HZ")),
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int event = syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0) fail("perf_event_open");
    if (sigaction(SIGPROF, &action, NULL) || fcntl(event, F_SETOWN_EX, &owner) ||
        fcntl(event, F_SETSIG, SIGPROF) || fcntl(event, F_SETFL, O_ASYNC))
        fail("the clock's signal");
}

__attribute__((destructor)) static void finish(void) {
    const int total = signals;
    const char *path = variable("FLOOR_FILE");
    FILE *file = fopen(path, "w");
    if (!file) fail(path);
    fprintf(file, "%d", total);
    if (fclose(file)) fail(path);
}
