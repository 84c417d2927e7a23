/* Programs that use signals themselves. Each checks that they work as with no sampler, and ends
 * with work that must still be sampled. */
#include "sampled.h"
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>

BURNER(afterwards)

static atomic_int received[NSIG];

static void count(int number) { received[number]++; }

static void own_timers(void) {
    const int numbers[] = {SIGALRM, SIGVTALRM, SIGPROF, SIGRTMIN};
    const struct itimerval often = {{0, 10000}, {0, 10000}}, never = {{0, 0}, {0, 0}};
    for (int i = 0; i < 4; i++) handle(numbers[i], count, 0);
    burn(50);
    for (int i = 0; i < 4; i++) EXPECT(received[numbers[i]] == 0);

    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    OK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer));
    long start_ns = wall_ns();
    OK(timer_settime(timer, 0, &(struct itimerspec){{0, 10 * MS}, {0, 10 * MS}}, NULL));
    for (int which = 0; which < 3; which++) OK(setitimer(which, &often, NULL));
    for (int i = 0; i < 4; i++)
        while (received[numbers[i]] < 10) burn(1);
    for (int which = 0; which < 3; which++) OK(setitimer(which, &never, NULL));
    OK(timer_delete(timer));
    /* Two threads could together use CPU time at twice the rate of the wall clock. */
    for (int i = 0; i < 4; i++) EXPECT(received[numbers[i]] <= (wall_ns() - start_ns) / (5 * MS));
}

static void untouched_dispositions(void) {
    burn(50);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action)) continue;
        EXPECT(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
}

static void masks(void) {
    sigset_t all, some, found;
    sigfillset(&all), sigemptyset(&some), sigemptyset(&found);
    sigaddset(&some, SIGPROF), sigaddset(&some, SIGUSR1);
    OK(sigprocmask(SIG_SETMASK, &some, NULL));
    burn(50);
    OK(sigprocmask(SIG_SETMASK, &all, &found));
    EXPECT(!memcmp(&some, &found, 8));
    burn(50);
    OK(sigpending(&found));
    EXPECT(sigisemptyset(&found));
    int descriptor = signalfd(-1, &all, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    burn(20);
    EXPECT(read(descriptor, &info, sizeof info) == -1 && errno == EAGAIN);
}

static void *waiter(void *all) {
    for (int i = 0; i < 50; i++) {
        burn(2);
        EXPECT(sigwaitinfo(all, NULL) == SIGRTMIN);
    }
    return NULL;
}

/* Any other thread that left the signal unblocked would take it, and end the process. */
static void waiting_for_signals(void) {
    sigset_t all;
    sigfillset(&all);
    OK(sigprocmask(SIG_SETMASK, &all, NULL));
    pthread_t thread = start(waiter, &all);
    for (int i = 0; i < 50; i++) {
        OK(sigqueue(getpid(), SIGRTMIN, (union sigval){0}));
        burn(2);
    }
    join(thread);
}

static void resetting_all(void) {
    for (int number = 1; number < NSIG; number++) signal(number, SIG_IGN);
    burn(20);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
}

static atomic_int stop;

static void *bystander(void *group) {
    while (!stop) burn(1);
    EXPECT(syscall(SYS_getegid) == *(gid_t *)group);
    return NULL;
}

/* libc sends its other threads signal 33, and waits until each has made the same call. */
static void changing_ids(void) {
    /* Only root can make a change that shows. Its group may be the only one, in a container. */
    gid_t group = getegid();
    pthread_t threads[] = {start(bystander, &group), start(bystander, &group)};
    for (int i = 0; i < 50; i++) {
        OK(setuid(getuid()));
        burn(1);
    }
    if (!setegid(group + 1)) group++;
    stop = 1;
    join(threads[0]), join(threads[1]);
}

enum { SMALL = 8 << 10 };
static char *small_stack;

static void on_small_stack(int number) {
    char here;
    EXPECT(&here > small_stack && &here < small_stack + SMALL);
    received[number]++;
}

static void small_alternate_stack(void) {
    stack_t found;
    use_alternate_stack(small_stack = guarded(SMALL), SMALL);
    handle(SIGUSR1, on_small_stack, SA_ONSTACK);
    for (int i = 0; i < 100; i++) {
        burn(1);
        OK(raise(SIGUSR1));
    }
    OK(sigaltstack(NULL, &found));
    EXPECT(received[SIGUSR1] == 100 && found.ss_sp == small_stack && found.ss_size == SMALL);
}

static void disabled_alternate_stack(void) {
    char *memory = guarded(64 << 10);
    use_alternate_stack(memory, 64 << 10);
    burn(20);
    OK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
    OK(munmap(memory, 64 << 10));
}

static sigjmp_buf rescue;

static void overflowed(int number) {
    burn(5);
    siglongjmp(rescue, number);
}

APART static void plunge(long depth) {
    char room[200];
    COUNT_TO(500);
    if (depth) plunge(depth + 1);
    __asm__ volatile("" : : "r"(room) : "memory");
}

static void *overflowing_thread(void *unused) {
    use_alternate_stack(guarded(32 << 10), 32 << 10);
    for (volatile int i = 0; i < 10; i++)
        if (!sigsetjmp(rescue, 1)) plunge(1);
    return unused;
}

static void overflowing(void) {
    pthread_t thread;
    pthread_attr_t small;
    handle(SIGSEGV, overflowed, SA_ONSTACK);
    OK(pthread_attr_init(&small) || pthread_attr_setstacksize(&small, 1 << 20));
    OK(pthread_create(&thread, &small, overflowing_thread, NULL));
    join(thread);
    OK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}));
    overflowing_thread(NULL);
}

static void jump(int number) { siglongjmp(rescue, number); }

/* If this handler could interrupt the sampler's, the jump would leave that one unfinished. */
static void jumping_out_of_handlers(void) {
    handle(SIGALRM, jump, 0);
    for (volatile long end_ns = cpu_ns() + 200 * MS; cpu_ns() < end_ns;) {
        if (sigsetjmp(rescue, 1)) continue;
        OK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 97}, NULL));
        for (;;) COUNT_TO(1000);
    }
}

static void keeping_errno(void) {
    volatile int *error = &errno;
    FOR_MS(300) {
        *error = 12345;
        COUNT_TO(200000);
        EXPECT(*error == 12345);
    }
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(own_timers), CASE(untouched_dispositions), CASE(masks),
                 CASE(waiting_for_signals), CASE(resetting_all), CASE(changing_ids),
                 CASE(small_alternate_stack), CASE(disabled_alternate_stack), CASE(overflowing),
                 CASE(jumping_out_of_handlers), CASE(keeping_errno));
    afterwards(100);
    return 0;
}
