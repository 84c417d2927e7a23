/* Programs that notice a tracer's threads, memory and calls, or that mislead it. */
#define _GNU_SOURCE
#include "traced.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

LEAF(leaf)
LEAF(in_child)
LEAF(in_parent)

UNTRACED static long status_field(const char *name) {
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    EXPECT(status);
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, name, strlen(name))) value = atol(line + strlen(name));
    fclose(status);
    return value;
}

static void staying_alone(void) {
    for (int i = 0; i < 500000; i++) leaf();
    EXPECT(status_field("Threads:") == 1);
}

UNTRACED static void wait_for(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

APART static pid_t split(void) { return (pid_t)syscall(SYS_fork); }

/* No fork handler runs. The first round has both processes on the quick path in the second. */
static void bare_fork(void) {
    for (int round = 0; round < 2; round++) {
        pid_t child = split();
        for (int i = 0; i < 50; i++) leaf();
        if (!child) in_child(), _exit(0);
        wait_for(child);
        in_parent();
    }
}

static volatile sig_atomic_t forks, is_child;

UNTRACED static void fork_here(int signal) {
    (void)signal;
    pid_t child = forks < 150 ? fork() : -1;
    if (child == 0) is_child = 1;
    if (child > 0) wait_for(child), forks++;
}

static void forking_in_a_handler(void) {
    long calls = 0;
    signal(SIGPROF, fork_here);
    OK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
    for (; forks < 150; calls++) {
        leaf();
        if (is_child) _exit(0);
    }
    printf("%ld\n", calls);
}

static pthread_key_t key;

static void forget(void *value) { (void)value; }

UNTRACED static void *remember(void *value) {
    OK(pthread_setspecific(key, value));
    return NULL;
}

/* Each thread's first hook is in a key's destructor. */
static void only_destructors(void) {
    OK(pthread_key_create(&key, forget));
    for (int i = 0; i < 10; i++) on_a_thread(remember, &key);
    long before_kib = status_field("VmSize:");
    for (int i = 0; i < 200; i++) on_a_thread(remember, &key);
    EXPECT(status_field("VmSize:") - before_kib < 2048);
}

APART static void branch(int depth) {
    if (depth) branch(depth - 1), leaf();
}

static void out_of_memory(void) {
    rlim_t bytes = (rlim_t)(status_field("VmSize:") + 20000) << 10;
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}));
    for (size_t size = 1 << 24; size >= 16; size /= 2)
        for (void *volatile block = &size; block;) block = malloc(size);
    branch(1000);
    EXPECT(write(1, "handled\n", 8) == 8);
}

static volatile int rounds = 10;

__attribute__((cold)) static INLINED void warn(void) { __asm__ volatile(""); }
__attribute__((cold)) APART static void note(void) { __asm__ volatile(""); }

/* gcc moves the cold call to a part of its own, just after the unused copy of `warn`. */
APART static void host(int round) {
    if (round == 3) note(), warn();
    leaf();
}

static void cold_parts(void) {
    for (int round = 0; round < rounds; round++) host(round);
}

static jmp_buf back;

APART static void jumper(void) { longjmp(back, 1); }

APART static void huge(void) {
    volatile char room[1100000];
    room[rounds] = 1;
    if (!setjmp(back)) jumper();
    if (room[rounds]) leaf();
}

static void huge_frame(void) { huge(); }

#ifdef OWN_CLOCK
/* Every library's calls come here, the tracer's too. */
int clock_gettime(clockid_t clock, struct timespec *now) {
    in_child();
    return (int)syscall(SYS_clock_gettime, clock, now);
}
#endif

UNTRACED int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(staying_alone), CASE(bare_fork), CASE(forking_in_a_handler),
                 CASE(only_destructors), CASE(out_of_memory), CASE(cold_parts), CASE(huge_frame));
}
