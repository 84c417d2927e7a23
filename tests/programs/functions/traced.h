/* What the instrumented programs share. Nothing here shows in a call tree. */
#pragma once
#include "check.h"
#include <pthread.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function, unused))
#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))
#define CASE(name) {#name, name}

/* Defines a function that does nothing, and that the compiler still calls. */
#define LEAF(name) APART static void name(void) { __asm__ volatile(""); }

/* The same, with its hooks further down the stack than those of several small callers together. */
#define LEAF_WITH_BIG_FRAME(name)                        \
    APART static void name(void) {                       \
        char room[1024];                                 \
        __asm__ volatile("" : : "r"(room) : "memory");   \
    }

#ifdef __cplusplus
extern "C" {
#endif
/* `record` supplies these. */
__attribute__((weak)) void timemory_push_trace(const char *), timemory_pop_trace(const char *);
#ifdef __cplusplus
}
#endif
#define PUSH timemory_push_trace
#define POP timemory_pop_trace

UNTRACED static long clock_ns(clockid_t clock) {
    struct timespec now;
    OK(clock_gettime(clock, &now));
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

UNTRACED static void sleep_ms(long ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left)) {}
}

UNTRACED static void on_a_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, argument));
    OK(pthread_join(thread, NULL));
}
