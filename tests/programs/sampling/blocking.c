/* Waits in several ways, and prints the wall time of each. */
#include "sampled.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

enum { WAIT_MS = 300 };
static int ends[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* With ALLOCA, only the frame pointer leads to a caller, and a blocked thread does not show it. */
#ifdef ALLOCA
static volatile size_t room_bytes = 1000;
#define ROOM __builtin_alloca(room_bytes)
#else
#define ROOM NULL
#endif

#define TIMED(name, statement)                                \
    APART static void name(void) {                            \
        __asm__ volatile("" : : "r"(ROOM) : "memory");        \
        long start_ns = wall_ns();                            \
        statement;                                            \
        say(#name, wall_ns() - start_ns);                     \
    }

static char byte;
TIMED(in_read, EXPECT(read(ends[0], &byte, 1) == 1))
TIMED(in_mutex, OK(pthread_mutex_lock(&lock)))
TIMED(in_sleep, sleep_ms(WAIT_MS))
TIMED(working, burn(200))

static void *releaser(void *unused) {
    OK(pthread_mutex_lock(&lock));
    EXPECT(write(ends[1], "", 1) == 1);
    sleep_ms(WAIT_MS);
    EXPECT(write(ends[1], "", 1) == 1);
    sleep_ms(WAIT_MS);
    OK(pthread_mutex_unlock(&lock));
    return unused;
}

static void waiting(void) {
    __asm__ volatile("" : : "r"(ROOM) : "memory");
    long start_ns = wall_ns(), start_cpu_ns = cpu_ns();
    OK(pipe(ends));
    pthread_t thread = start(releaser, NULL);
    EXPECT(read(ends[0], &byte, 1) == 1);
    in_read();
    in_mutex();
    working();
    in_sleep();
    join(thread);
    say("waiting", wall_ns() - start_ns);
    say("waiting_cpu", cpu_ns() - start_cpu_ns);
}

static int replies[2];

static void *echo(void *unused) {
    char received;
    while (read(ends[0], &received, 1) == 1) EXPECT(write(replies[1], "", 1) == 1);
    return unused;
}

/* A handler with no SA_RESTART would make any of these fail. Work of varying length comes before
 * each call, so that ticks fall due at every point on the way into the kernel. */
static void *interruptible(void *unused) {
    const struct timespec moment = {0, 1000};
    struct epoll_event event;
    int epoll = epoll_create1(0);
    for (unsigned long i = 0; i < 1500; i++) {
        COUNT_TO(i * 37 % 100 * 1000);
        OK(nanosleep(&moment, NULL));
        COUNT_TO(i * 41 % 100 * 500);
        OK(ppoll(NULL, 0, &moment, NULL));
        OK(select(0, NULL, NULL, NULL, &(struct timeval){0, 1}));
        EXPECT(write(ends[1], "", 1) == 1);
        EXPECT(read(replies[0], &byte, 1) == 1);
        if (i % 10) continue;
        COUNT_TO(i * 43 % 100 * 1000);
        OK(poll(NULL, 0, 1));
        COUNT_TO(i * 47 % 100 * 1000);
        OK(epoll_wait(epoll, &event, 1, 1));
    }
    return unused;
}

static void uninterrupted(void) {
    OK(pipe(ends) || pipe(replies));
    pthread_t thread = start(echo, NULL);
    interruptible(NULL);
    close(ends[1]);
    join(thread);
}

/* Each wait follows long work in the kernel, during which a timer of CPU time falls due. */
static void after_kernel_work(void) {
    static char buffer[4 << 20];
    const struct timespec moment = {0, 1000};
    int zeros = open("/dev/zero", O_RDONLY);
    static struct pollfd many[200];
    OK(pipe(ends));
    for (int i = 0; i < 200; i++) many[i] = (struct pollfd){ends[0], POLLIN, 0};
    FOR_MS(200) OK(ppoll(many, 200, &moment, NULL));
    /* A pending signal would cut this read short. */
    FOR_MS(200) EXPECT(read(zeros, buffer, sizeof buffer) == sizeof buffer);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(waiting), CASE(uninterrupted), CASE(after_kernel_work));
    return 0;
}
