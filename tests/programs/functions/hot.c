/* Functions that are called often enough to be throttled. The last argument says how often. */
#include "traced.h"
#include <signal.h>

static long count;

LEAF(tiny)
LEAF(rare)

APART static void first_caller(void) {
    for (long i = 0; i < count; i++) tiny();
}

APART static void second_caller(void) {
    for (long i = 0; i < 10; i++) tiny();
}

static void looping(void) {
    first_caller();
    second_caller();
    rare();
}

static void killed(void) {
    first_caller();
    raise(SIGKILL);
}

static void *calm_thread(void *unused) {
    second_caller();
    return unused;
}

static void on_two_threads(void) {
    first_caller();
    on_a_thread(calm_thread, NULL);
}

/* Whatever the count, some call is throttled while outer ones are open. */
APART static void branch(int levels) {
    if (levels == 1) {
        tiny();
        return;
    }
    branch(levels - 1);
    branch(levels - 1);
}

static void recursing(void) {
    for (long i = 0; i < count; i++) branch(4);
    rare();
}

static void between_push_and_pop(void) {
    PUSH("same");
    for (long i = 0; i < count; i++) {
        PUSH("same");
        tiny();
        POP("same");
    }
    rare();
    POP("same");
    rare();
}

LEAF(turns_slow)

APART static void phased(int ms) {
    if (ms) sleep_ms(ms);
}

static void *two_phases(void *extra) {
    for (long i = 0; i < count + (long)extra; i++) phased(0);
    turns_slow();
    for (int i = 0; i < 200; i++) phased(2);
    return NULL;
}

/* The threads change phase at different points between two re-checks. */
static void slowing_down(void) {
    pthread_t all[24];
    for (long i = 0; i < 24; i++) OK(pthread_create(&all[i], NULL, two_phases, (void *)(i * 37)));
    for (int i = 0; i < 24; i++) OK(pthread_join(all[i], NULL));
}

UNTRACED int main(int argc, char **argv) {
    count = strtol(argv[argc - 1], NULL, 10);
    RUN_SCENARIO(argc, argv, CASE(looping), CASE(killed), CASE(on_two_threads), CASE(recursing),
                 CASE(between_push_and_pop), CASE(slowing_down));
}
