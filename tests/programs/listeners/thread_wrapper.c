/* Another library that wraps pthread_create, as profilers do. It also makes a thread as it is loaded, and has a
 * thrd_create whose success is 1, as tinycthread's is. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct {
    void *(*routine)(void *), *argument;
} start;

static _Thread_local int is_wrapped;

int was_wrapped(void) { return is_wrapped; }

static void *begin(void *packed) {
    start unpacked = *(start *)packed;
    free(packed);
    is_wrapped = 1;
    return unpacked.routine(unpacked.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    __typeof__(pthread_create) *next = dlsym(RTLD_NEXT, "pthread_create");
    start *packed = malloc(sizeof *packed);
    if (!packed) abort();
    *packed = (start){routine, argument};
    return next(thread, attributes, begin, packed);
}

int thrd_create(pthread_t *thread, void *(*routine)(void *), void *argument) {
    return pthread_create(thread, NULL, routine, argument) == 0;
}

static void *echo(void *argument) { return argument; }

__attribute__((constructor)) static void at_load(void) {
    pthread_t thread;
    void *result = NULL;
    if (pthread_create(&thread, NULL, echo, &thread) || pthread_join(thread, &result) || result != &thread) abort();
}
