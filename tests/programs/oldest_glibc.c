/* Prints the version of its glibc, and calls the waits that it lacks, as a program that probes for them would. */
#define _GNU_SOURCE
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <threads.h>

#include "check.h"

typedef const struct timespec *deadline;
__attribute__((weak)) int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, deadline),
    pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, deadline),
    pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, deadline),
    pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, deadline),
    sem_clockwait(sem_t *, clockid_t, deadline), pthread_clockjoin_np(pthread_t, void **, clockid_t, deadline);

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held, released;

static long now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* The call must time out, and not long before its time. A deadline on the wrong clock is years off. */
#define TIMES_OUT(call)                                                        \
    do {                                                                       \
        long end_ns = now_ns(clock) + 20000000;                                \
        struct timespec end = {end_ns / 1000000000, end_ns % 1000000000};      \
        EXPECT((call) == ETIMEDOUT && now_ns(clock) >= end_ns);                \
    } while (0)

static int hold(void *unused) {
    return pthread_rwlock_wrlock(&rwlock) || sem_post(&held) || sem_wait(&released) || unused;
}

static void wait_on(clockid_t clock, pthread_t holder) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    EXPECT(pthread_mutex_clocklock(&mutex, clock, &(struct timespec){0}) == 0);
    TIMES_OUT(pthread_mutex_clocklock(&mutex, clock, &end));
    TIMES_OUT(pthread_rwlock_clockrdlock(&rwlock, clock, &end));
    TIMES_OUT(pthread_rwlock_clockwrlock(&rwlock, clock, &end));
    TIMES_OUT(sem_clockwait(&held, clock, &end) == -1 ? errno : 0);
    TIMES_OUT(pthread_clockjoin_np(holder, NULL, clock, &end));
    for (clockid_t own = CLOCK_REALTIME; own <= CLOCK_MONOTONIC; own++) {
        pthread_condattr_t attributes;
        pthread_cond_t condition;
        EXPECT(!pthread_condattr_init(&attributes) && !pthread_condattr_setclock(&attributes, own));
        EXPECT(!pthread_cond_init(&condition, &attributes));
        TIMES_OUT(pthread_cond_clockwait(&condition, &mutex, clock, &end));
    }
}

int main(void) {
    thrd_t holder;
    EXPECT(!sem_init(&held, 0, 0) && !sem_init(&released, 0, 0));
    EXPECT(thrd_create(&holder, hold, NULL) == thrd_success && !sem_wait(&held));
    wait_on(CLOCK_REALTIME, holder);
    wait_on(CLOCK_MONOTONIC, holder);
    EXPECT(sem_clockwait(&held, CLOCK_BOOTTIME, &(struct timespec){0}) == -1 && errno == EINVAL);
    EXPECT(!sem_post(&released) && !pthread_clockjoin_np(holder, NULL, CLOCK_MONOTONIC, NULL));

    int status;
    pid_t child = fork();
    if (child == 0) exit(0);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    puts(gnu_get_libc_version());
}
