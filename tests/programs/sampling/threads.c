/* Threads of every kind and number. */
#include "sampled.h"
#include <limits.h>
#include <stdatomic.h>
#include <threads.h>

BURNER(in_posix_thread)
BURNER(in_c11_thread)
BURNER(in_masked_thread)
BURNER(in_inheriting_thread)
BURNER(in_notifying_thread)
BURNER(in_long_thread)

static void *posix_thread(void *unused) {
    OK(pthread_setname_np(pthread_self(), "worker one"));
    in_posix_thread(200);
    return unused;
}

static int c11_thread(void *unused) {
    in_c11_thread(200);
    return unused != NULL;
}

static void *inheriting_thread(void *unused) {
    in_inheriting_thread(200);
    return unused;
}

static void *masked_thread(void *unused) {
    sigset_t all;
    sigfillset(&all);
    OK(pthread_sigmask(SIG_SETMASK, &all, NULL));
    in_masked_thread(200);
    return join(start(inheriting_thread, unused));
}

static void kinds(void) {
    thrd_t c11;
    pthread_t posix = start(posix_thread, NULL), masked = start(masked_thread, NULL);
    EXPECT(thrd_create(&c11, c11_thread, NULL) == thrd_success);
    EXPECT(thrd_join(c11, NULL) == thrd_success);
    join(posix), join(masked);
}

static void notify(union sigval pipe_end) {
    in_notifying_thread(400);
    EXPECT(write(pipe_end.sival_int, "", 1) == 1);
}

/* libc makes this thread for itself, with no call that could be interposed. */
static void notified(void) {
    int ends[2];
    char byte;
    timer_t timer;
    OK(pipe(ends));
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_int = ends[1]};
    event.sigev_notify_function = notify;
    OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
    OK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
    EXPECT(read(ends[0], &byte, 1) == 1);
}

static atomic_long total_ns;

APART static void in_short_thread(void) { total_ns += burn(1); }

static void *short_thread(void *unused) {
    in_short_thread();
    return unused;
}

/* Each lives for a third of the default period. */
static void short_lived(void) {
    for (int i = 0; i < 1000; i++) join(start(short_thread, NULL));
    say("in_short_thread", total_ns);
}

enum { CROWD = 2000 };
static pthread_barrier_t everyone;

static void *crowd_thread(void *unused) {
    pthread_barrier_wait(&everyone);
    pthread_barrier_wait(&everyone);
    in_short_thread();
    return unused;
}

static void crowd(void) {
    static pthread_t threads[CROWD];
    pthread_attr_t small;
    OK(pthread_attr_init(&small));
    OK(pthread_attr_setstacksize(&small, 64 << 10));
    OK(pthread_barrier_init(&everyone, NULL, CROWD + 1));
    for (int i = 0; i < CROWD; i++) OK(pthread_create(&threads[i], &small, crowd_thread, NULL));
    pthread_barrier_wait(&everyone);
    /* The descriptors are still the program's to use. */
    for (int i = 0; i < 240; i++) EXPECT(open("/dev/null", O_RDONLY) >= 0);
    pthread_barrier_wait(&everyone);
    for (int i = 0; i < CROWD; i++) join(threads[i]);
    say("in_short_thread", total_ns);
}

/* Leaves less of its stack free than a signal's frame needs. */
static void *cramped_thread(void *bottom) {
    char filler[(char *)__builtin_frame_address(0) - (char *)bottom - 768];
    burn(200);
    __asm__ volatile("" : : "r"(filler) : "memory");
    return NULL;
}

static void smallest_stack(void) {
    pthread_t thread;
    pthread_attr_t least;
    char *memory = guarded(PTHREAD_STACK_MIN);
    /* Binding a symbol takes more stack than the thread will have. */
    burn(1);
    OK(pthread_attr_init(&least));
    OK(pthread_attr_setstack(&least, memory, PTHREAD_STACK_MIN));
    OK(pthread_create(&thread, &least, cramped_thread, memory));
    join(thread);
}

static atomic_int cleaned, spinning;

static void clean(void *unused) { cleaned += !unused; }

APART static void *cancelled_at_once(void *unused) {
    pthread_cleanup_push(clean, unused);
    OK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL));
    for (spinning = 1;;) COUNT_TO(1000);
    pthread_cleanup_pop(0);
    return NULL;
}

/* A request is pending all through its work, which has no cancellation point. */
APART static void *cancelled_later(void *unused) {
    pthread_cleanup_push(clean, unused);
    OK(pthread_cancel(pthread_self()));
    burn(2);
    spinning = 1;
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancelling(void) {
    for (int i = 0; i < 150; i++) {
        spinning = 0;
        pthread_t thread = start(cancelled_at_once, NULL);
        while (!spinning) sleep_ms(1);
        sleep_ms(1);
        OK(pthread_cancel(thread));
        EXPECT(join(thread) == PTHREAD_CANCELED);
        spinning = 0;
        EXPECT(join(start(cancelled_later, NULL)) == PTHREAD_CANCELED && spinning);
    }
    EXPECT(cleaned == 300);
    in_long_thread(100);
}

static void *outliving_thread(void *unused) {
    in_long_thread(100);
    printf("unflushed");
    return unused;
}

static void leaving_first(void) {
    start(outliving_thread, NULL);
    pthread_exit(NULL);
}

static void leaving_alone(void) {
    outliving_thread(NULL);
    pthread_exit(NULL);
}

static void *endless_thread(void *unused) {
    while (!unused) COUNT_TO(1000);
    return unused;
}

static void exiting_beside_threads(void) {
    for (int i = 0; i < 3; i++) start(endless_thread, NULL);
    in_long_thread(30);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(kinds), CASE(notified), CASE(short_lived), CASE(crowd),
                 CASE(smallest_stack), CASE(cancelling), CASE(leaving_first), CASE(leaving_alone),
                 CASE(exiting_beside_threads));
    return 0;
}
