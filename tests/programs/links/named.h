/* Programs print the handles that the tests expect, as `NAME=NUMBER` lines. */
#pragma once
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), _exit(99)))
#define OK(call) EXPECT((call) == 0)

static inline void name(const char *text, uint64_t handle) {
    char line[96];
    EXPECT(write(1, line, snprintf(line, sizeof line, "%s=%lu\n", text, handle)) > 0);
}
#define NAME(handle) name(#handle, (uint64_t)(handle))
#define NAME_OBJECT(object) name(#object, (uint64_t)&(object))

static inline int name_thread(const char *text) {
    int id = syscall(SYS_gettid);
    name(text, id);
    return id;
}

/* Returns once the thread that has stored its id there sleeps on a futex inside the object. It does not
 * allocate. */
static inline void await_sleep(const volatile int *thread, const void *object, size_t bytes) {
    for (;; usleep(200)) {
        char path[64], text[64] = "";
        uintptr_t word = 0;
        snprintf(path, sizeof path, "/proc/self/task/%d/syscall", *thread);
        int file = open(path, O_RDONLY);
        int is_asleep = read(file, text, sizeof text - 1) > 0 && sscanf(text, "202 %lx", &word) == 1;
        close(file);
        if (is_asleep && word - (uintptr_t)object < bytes) return;
    }
}
#define AWAIT_SLEEP(thread, object) await_sleep(&(thread), &(object), sizeof(object))

#define SCENARIO(function) \
    if (argc > 1 && !strcmp(argv[1], #function)) return function(), 0
