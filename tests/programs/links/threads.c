/* Threads that wait for one another in every way. A waker first sees its waiter asleep. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>
#include <time.h>

#include "named.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, robust, inheriting;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static mtx_t mtx;
static cnd_t cnd;

static const struct timespec never = {.tv_sec = 1L << 40}, past = {0}, invalid = {.tv_nsec = -1};

typedef struct {
    const char *name;
    int (*body)(void);
    volatile int id;
    pthread_t handle;
} worker;

static void *work(void *self) {
    worker *worker = self;
    worker->id = name_thread(worker->name);
    errno = EDOM;
    OK(worker->body());
    EXPECT(errno == EDOM);
    return NULL;
}

/* Starts a thread that evaluates `call`, and sees it sleep on the object. */
#define SLEEPER(who, object, call)                              \
    int who##_body(void) { return call; }                       \
    static worker who = {.name = #who};                         \
    who.body = who##_body;                                      \
    OK(pthread_create(&who.handle, NULL, work, &who));          \
    AWAIT_SLEEP(who.id, object)
#define JOIN(who) OK(pthread_join(who.handle, NULL))

#define CONTEND(who, object, hold, unlock, take) \
    OK(hold(&object));                           \
    SLEEPER(who, object, take || unlock(&object)); \
    OK(unlock(&object));                         \
    JOIN(who)
#define MUTEX(who, object, take) CONTEND(who, object, pthread_mutex_lock, pthread_mutex_unlock, take)
#define RWLOCK(who, take) CONTEND(who, rwlock, pthread_rwlock_wrlock, pthread_rwlock_unlock, take)

static void locks(void) {
    MUTEX(plain, mutex, pthread_mutex_lock(&mutex));
    MUTEX(timed, mutex, pthread_mutex_timedlock(&mutex, &never));
    MUTEX(clocked, mutex, pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &never));
    MUTEX(on_recursive, recursive, pthread_mutex_lock(&recursive));
    MUTEX(on_robust, robust, pthread_mutex_lock(&robust));
    MUTEX(on_inheriting, inheriting, pthread_mutex_lock(&inheriting));
    RWLOCK(reader, pthread_rwlock_rdlock(&rwlock));
    RWLOCK(timed_reader, pthread_rwlock_timedrdlock(&rwlock, &never));
    RWLOCK(writer, pthread_rwlock_wrlock(&rwlock));
    RWLOCK(clocked_writer, pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &never));
    CONTEND(c11, mtx, mtx_lock, mtx_unlock, mtx_lock(&mtx));
}

#define ON_CONDITION(wait) pthread_mutex_lock(&mutex) || wait || pthread_mutex_unlock(&mutex)

/* What a library gets that was linked without glibc's versions. */
int old_init(pthread_cond_t *, void *), old_wait(pthread_cond_t *, pthread_mutex_t *), old_signal(pthread_cond_t *);
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5; .symver old_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver old_signal, pthread_cond_signal@GLIBC_2.2.5");

static void conditions(void) {
    SLEEPER(inside, condition, ON_CONDITION(pthread_cond_wait(&condition, &mutex)));
    OK(ON_CONDITION(pthread_cond_signal(&condition)));
    JOIN(inside);

    SLEEPER(timed, condition, ON_CONDITION(pthread_cond_timedwait(&condition, &mutex, &never)));
    SLEEPER(clocked, condition, ON_CONDITION(pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &never)));
    OK(pthread_cond_broadcast(&condition));
    JOIN(timed), JOIN(clocked);

    SLEEPER(c11, cnd, mtx_lock(&mtx) || cnd_wait(&cnd, &mtx) || mtx_unlock(&mtx));
    OK(cnd_signal(&cnd));
    JOIN(c11);

    memset(&condition, 0xff, sizeof condition);
    OK(old_init(&condition, NULL));
    /* The old kind keeps its futex elsewhere. */
    SLEEPER(old, *(char(*)[1L << 47])NULL, ON_CONDITION(old_wait(&condition, &mutex)));
    OK(old_signal(&condition));
    JOIN(old);

    /* To wait is also to unlock. */
    OK(pthread_cond_init(&condition, NULL) || pthread_mutex_lock(&mutex));
    SLEEPER(waker, mutex, pthread_mutex_lock(&mutex) || pthread_mutex_unlock(&mutex) || pthread_cond_signal(&condition));
    OK(pthread_cond_wait(&condition, &mutex) || pthread_mutex_unlock(&mutex));
    JOIN(waker);
}

static void others(void) {
    SLEEPER(taker, semaphore, sem_wait(&semaphore));
    OK(sem_post(&semaphore));
    OK(pthread_timedjoin_np(taker.handle, NULL, &never));
    SLEEPER(early, barrier, pthread_barrier_wait(&barrier) > 0);
    EXPECT(pthread_tryjoin_np(early.handle, NULL) == EBUSY && pthread_barrier_wait(&barrier) <= 0);
    JOIN(early);
}

static void uncontended(void) {
    errno = EDOM;
    for (int round = 0; round < 1000; round++) {
        OK(ON_CONDITION(pthread_cond_signal(&condition)) || pthread_cond_broadcast(&condition));
        OK(pthread_rwlock_rdlock(&rwlock) || pthread_rwlock_rdlock(&rwlock));
        OK(pthread_rwlock_unlock(&rwlock) || pthread_rwlock_unlock(&rwlock));
        OK(pthread_mutex_lock(&robust) || pthread_mutex_unlock(&robust) || sem_post(&semaphore) || sem_wait(&semaphore));
    }
    OK(pthread_mutex_lock(&recursive) || pthread_mutex_lock(&recursive) || pthread_mutex_lock(&checked));
    EXPECT(pthread_mutex_lock(&checked) == EDEADLK && pthread_join(pthread_self(), NULL) == EDEADLK);
    EXPECT(pthread_rwlock_timedrdlock(&rwlock, &invalid) == EINVAL && errno == EDOM);
    EXPECT(pthread_mutex_clocklock(&mutex, CLOCK_BOOTTIME, &never) == EINVAL);
    EXPECT(!sem_post(&semaphore) && sem_timedwait(&semaphore, &invalid) == -1 && errno == EINVAL);
}

static void timeouts(void) {
    OK(pthread_mutex_lock(&mutex));
    EXPECT(pthread_mutex_timedlock(&mutex, &past) == ETIMEDOUT);
    EXPECT(pthread_cond_timedwait(&condition, &mutex, &past) == ETIMEDOUT);
    EXPECT(sem_timedwait(&semaphore, &past) == -1 && errno == ETIMEDOUT);
    OK(pthread_mutex_unlock(&mutex));
}

static void *abandon(void *unused) { return OK(pthread_mutex_lock(&robust)), unused; }
static void *take_cancelled(void *unused) { return pthread_cancel(pthread_self()), sem_wait(&semaphore), unused; }

static void endings(void) {
    void *result;
    SLEEPER(cancelled, cnd, mtx_lock(&mtx) || cnd_wait(&cnd, &mtx));
    OK(pthread_cancel(cancelled.handle) || pthread_join(cancelled.handle, &result));
    EXPECT(result == PTHREAD_CANCELED && mtx_trylock(&mtx) == thrd_busy && !cnd_signal(&cnd));

    pthread_t thread;
    OK(sem_post(&semaphore) || pthread_create(&thread, NULL, take_cancelled, NULL) || pthread_join(thread, &result));
    EXPECT(result == PTHREAD_CANCELED && !sem_trywait(&semaphore));

    OK(pthread_create(&thread, NULL, abandon, NULL) || pthread_join(thread, NULL));
    EXPECT(pthread_mutex_lock(&robust) == EOWNERDEAD && !pthread_mutex_unlock(&robust));
    EXPECT(pthread_mutex_lock(&robust) == ENOTRECOVERABLE && pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
}

int main(int argc, char **argv) {
    pthread_mutexattr_t kinds[2];
    OK(pthread_mutexattr_init(&kinds[0]) || pthread_mutexattr_setrobust(&kinds[0], PTHREAD_MUTEX_ROBUST));
    OK(pthread_mutexattr_init(&kinds[1]) || pthread_mutexattr_setprotocol(&kinds[1], PTHREAD_PRIO_INHERIT));
    OK(pthread_mutex_init(&robust, &kinds[0]) || pthread_mutex_init(&inheriting, &kinds[1]));
    OK(pthread_barrier_init(&barrier, NULL, 2) || sem_init(&semaphore, 0, 0) || mtx_init(&mtx, mtx_plain) || cnd_init(&cnd));
    NAME_OBJECT(mutex), NAME_OBJECT(robust), NAME_OBJECT(inheriting), NAME_OBJECT(recursive), NAME_OBJECT(rwlock);
    NAME_OBJECT(condition), NAME_OBJECT(barrier), NAME_OBJECT(semaphore), NAME_OBJECT(mtx), NAME_OBJECT(cnd);
    name_thread("main");
    SCENARIO(locks);
    SCENARIO(conditions);
    SCENARIO(others);
    SCENARIO(uncontended);
    SCENARIO(timeouts);
    SCENARIO(endings);
    return 2;
}
