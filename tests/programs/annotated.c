/* A program with ROCTx annotations and no ROCm library, and the ways in which it can end. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#pragma weak roctxMarkA
#pragma weak roctxRangePushA
#pragma weak roctxRangePop
#pragma weak roctxRangeStartA
#pragma weak roctxRangeStop
#pragma weak roctxGetThreadId

enum { THREADS = 3 };
static char **arguments;
static void *opened;

static void make_calls(long count) {
    roctx_thread_id_t id;
    errno = EDOM;
    for (long i = 0; i < count; i++) OK(roctxGetThreadId(&id));
    EXPECT(errno == EDOM);
}

static void ranges(void) {
    roctx_range_id_t whole = roctxRangeStartA("whole");
    EXPECT(roctxRangePushA("outer") == 0 && roctxRangePushA("inner") == 1);
    roctxMarkA("mark");
    roctxMarkA(NULL);
    EXPECT(roctxRangePop() == 1);
    EXPECT(roctxRangePop() == 0);
    EXPECT(roctxRangePop() == -1);
    roctxRangeStop(whole);
}

static void wait_for(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

/* One call, then children with two and three, then four more and an exec that makes five. */
static void family(void) {
    make_calls(1);
    for (long calls = 2; calls <= 3; calls++) {
        pid_t child = fork();
        if (!child) {
            make_calls(calls);
            (calls == 2 ? exit : _exit)(0);
        }
        wait_for(child);
    }
    make_calls(3);
    execl(arguments[0], arguments[0], "five", (char *)NULL);
    EXPECT(0);
}

static void five(void) { make_calls(5); }

/* Counts each call, once it has returned, in a file that outlives the process. */
static void *count_calls(void *counter) {
    for (;;) make_calls(1), ++*(volatile long *)counter;
    return NULL;
}

static void busy(void) {
    pthread_t thread;
    int file = open("returned", O_RDWR | O_CREAT, 0600);
    OK(ftruncate(file, THREADS * sizeof(long)));
    long *counters = mmap(NULL, THREADS * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    for (int i = 0; i < THREADS; i++) OK(pthread_create(&thread, NULL, count_calls, &counters[i]));
    while (!*(volatile long *)counters) usleep(100);
    usleep((useconds_t)atol(arguments[2]));
    kill(getpid(), SIGKILL);
}

/* Closes our descriptor, and puts a file of its own at every number that it might have had. */
static void descriptors(void) {
    struct stat own;
    make_calls(1);
    for (int fd = 3; fd < 1000; fd++) close(fd);
    int file = open("own", O_RDWR | O_CREAT, 0600);
    for (int fd = file + 1; fd < 600; fd++) EXPECT(dup2(file, fd) == fd);
    OK(chdir("/"));
    make_calls(99999);
    EXPECT(!fstat(file, &own) && own.st_size == 0);
}

static void size_limit(void) {
    OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){65536, 65536}));
    make_calls(200000);
}

/* Only the explicit cancellation point may end the thread, though the tracer writes files. */
static void *call_while_cancelled(void *unused) {
    OK(pthread_cancel(pthread_self()));
    make_calls(100000);
    pthread_testcancel();
    return unused;
}

static void cancelled(void) {
    pthread_t thread;
    void *result;
    OK(pthread_create(&thread, NULL, call_while_cancelled, NULL) || pthread_join(thread, &result));
    EXPECT(result == PTHREAD_CANCELED);
}

/* The process ends when its last thread does, which the tracer's own thread must not prevent. */
static void last_thread(void) {
    make_calls(1000000);
    pthread_exit(NULL);
}

static void pending_error(void) {
    EXPECT(!(opened = dlopen("/absent.so", RTLD_NOW)));
    make_calls(1);
    EXPECT(dlerror());
}

static void library(void) { EXPECT(dlopen(arguments[2], RTLD_NOW)); }

#ifdef COUNT_ALLOCATIONS
#include "count_allocations.h"
#else
static long allocations;
#endif

static void steady(void) {
    make_calls(1000000);
    long before = allocations;
    make_calls(3000000);
    ranges();
    printf("%s, then %ld\n", before ? "some" : "none", allocations - before);
}

int main(int argc, char **argv) {
    arguments = argv;
    RUN_SCENARIO(argc, argv, {"ranges", ranges}, {"family", family}, {"five", five}, {"busy", busy},
                 {"descriptors", descriptors}, {"size_limit", size_limit}, {"steady", steady},
                 {"cancelled", cancelled}, {"last_thread", last_thread}, {"pending_error", pending_error},
                 {"library", library});
    return 0;
}
