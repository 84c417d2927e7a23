/* What the sampled programs share. They measure their own work in CPU time, and print each figure
 * as "NAME NUMBER" for a test to compare with the samples, so a busy machine changes nothing. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "check.h"
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

/* Keeps a function's name and its frame. */
#ifdef __clang__
#define APART __attribute__((noinline, unused))
#else
#define APART __attribute__((noipa, unused))
#endif
#define HELPER __attribute__((unused)) static
#define CASE(name) {#name, name}
#define MS 1000000L

HELPER long clock_ns(clockid_t clock) {
    struct timespec now;
    OK(clock_gettime(clock, &now));
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

HELPER long cpu_ns(void) { return clock_ns(CLOCK_THREAD_CPUTIME_ID); }

HELPER long wall_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

HELPER void say(const char *name, long number) { printf("%s %ld\n", name, number); }

/* About a microsecond of arithmetic for each thousand steps. */
#define COUNT_TO(steps) \
    for (unsigned long step = 0, sum = 1; step < (steps); step++) __asm__ volatile("imul %0, %0" : "+r"(sum))

/* Repeats a statement until the thread has used this much CPU time. */
#define FOR_MS(ms) for (long end_ns = cpu_ns() + (ms) * MS; cpu_ns() < end_ns;)

/* Uses at least this much CPU time, nearly all in user mode, and returns how much. It seldom reads
 * the clock: on a busy machine that ends the thread's turn before the tick that a timer needs. */
APART static long burn(long ms) {
    long start_ns = cpu_ns(), used_ns = 0;
    for (; used_ns < ms * MS; used_ns = cpu_ns() - start_ns) COUNT_TO((ms * MS - used_ns) / 4 + 100000UL);
    return used_ns;
}

/* Defines a function that burns CPU time, and prints how much under its own name. */
#define BURNER(name) APART static void name(long ms) { say(#name, burn(ms)); }

/* An interruption fails the program. */
APART static void sleep_ms(long ms) {
    const struct timespec length = {ms / 1000, ms % 1000 * MS};
    OK(nanosleep(&length, NULL));
}

HELPER pthread_t start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, argument));
    return thread;
}

HELPER void *join(pthread_t thread) {
    void *result;
    OK(pthread_join(thread, &result));
    return result;
}

HELPER void reap(pid_t child) {
    int status;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    EXPECT(status == 0);
}

HELPER void handle(int number, void (*handler)(int), int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = flags;
    OK(sigaction(number, &action, NULL));
}

/* Memory with an inaccessible page below it, so that a stack there cannot overflow unseen. */
HELPER char *guarded(size_t bytes) {
    char *area = (char *)mmap(NULL, bytes + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!area || area == MAP_FAILED) abort();
    OK(mprotect(area + 4096, bytes, PROT_READ | PROT_WRITE));
    return area + 4096;
}

HELPER void use_alternate_stack(char *memory, size_t bytes) {
    const stack_t stack = {memory, 0, bytes};
    OK(sigaltstack(&stack, NULL));
}

HELPER long count_entries(const char *path) {
    long count = -2;
    DIR *directory = opendir(path);
    EXPECT(directory);
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}
