/* Waits in places where little is safe. With OWN_MALLOC, the allocator takes a mutex and counts. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#include "named.h"

enum { THREADS = 3, ROUNDS = 2000 };

static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER, mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static _Thread_local long allocations;
static long total;

#ifdef OWN_MALLOC
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
#define LOCKED(call) \
    ({ pthread_mutex_lock(&heap), allocations++; void *block = call; pthread_mutex_unlock(&heap); block; })
void *malloc(size_t bytes) { return LOCKED(__libc_malloc(bytes)); }
void *calloc(size_t count, size_t bytes) { return LOCKED(__libc_calloc(count, bytes)); }
#endif

static void *churn(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        EXPECT(pthread_barrier_wait(&barrier) <= 0);
        OK(pthread_mutex_lock(&mutex));
        total++;
        OK(pthread_mutex_unlock(&mutex));
    }
    /* From the thread's start, and through several chunks. */
    EXPECT(allocations == 0);
    for (int round = 0; round < ROUNDS; round++) {
        void *volatile block = malloc(round + 1);
        free(block);
    }
    return unused;
}

static void crowd(void) {
    pthread_t threads[THREADS];
    pthread_attr_t small;
    OK(pthread_barrier_init(&barrier, NULL, THREADS) || pthread_attr_init(&small));
#ifdef OWN_MALLOC
    OK(pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN));
#endif
    for (int at = 0; at < THREADS; at++) OK(pthread_create(&threads[at], &small, churn, NULL));
    for (int at = 0; at < THREADS; at++) OK(pthread_join(threads[at], NULL));
    EXPECT(total == THREADS * ROUNDS);
}

static volatile int id, may_go;
static sem_t semaphore;

static void *allocate(void *unused) {
    id = name_thread("worker");
    while (!may_go) usleep(100);
    void *volatile block = malloc(1);
    return free(block), unused;
}

static void in_malloc(void) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, allocate, NULL) || pthread_mutex_lock(&heap));
    may_go = 1;
    AWAIT_SLEEP(id, heap);
    OK(pthread_mutex_unlock(&heap) || pthread_join(thread, NULL));
}

static void *take(void *unused) { return id = name_thread("worker"), OK(sem_wait(&semaphore)), unused; }
static void give(int signal) { (void)signal, OK(sem_post(&semaphore)); }

static void in_handler(void) {
    pthread_t thread;
    OK(sem_init(&semaphore, 0, 0) || pthread_create(&thread, NULL, take, NULL));
    AWAIT_SLEEP(id, semaphore);
    signal(SIGUSR1, give);
    OK(raise(SIGUSR1) || pthread_join(thread, NULL));
}

static void children(void) {
    int status;
    OK(pthread_barrier_init(&barrier, NULL, 1));
    pthread_barrier_wait(&barrier);
    if (!fork()) name_thread("child"), pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier), _exit(0);
    EXPECT(wait(&status) > 0 && !status);
    if (!syscall(SYS_fork)) pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier), _exit(0);
    EXPECT(wait(&status) > 0 && !status);
    if (!vfork()) _exit(0);
    EXPECT(wait(&status) > 0 && !status);
    pthread_barrier_wait(&barrier);
}

int main(int argc, char **argv) {
    name_thread("main"), NAME_OBJECT(heap), NAME_OBJECT(barrier), NAME_OBJECT(semaphore);
    SCENARIO(crowd);
    SCENARIO(in_malloc);
    SCENARIO(in_handler);
    SCENARIO(children);
    return 2;
}
