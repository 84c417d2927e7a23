/* Makes threads in many ways, and prints how many of them thread_listener.c had heard of when they began. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <threads.h>

#include "check.h"

static const void *(*announced_routine)(void);
static int (*was_wrapped)(void);
static _Atomic int announced, named, wrapped, cleaned;

static void note(const void *routine) {
    EXPECT(errno == 0);
    announced += announced_routine && announced_routine();
    named += announced_routine && announced_routine() == routine;
    wrapped += was_wrapped && was_wrapped();
}

static void *echo(void *argument) { return note(echo), argument; }

static int c11_echo(void *argument) { return note(c11_echo), (int)(intptr_t)argument; }

static void clean(void *unused) { (void)unused, cleaned++; }

static void *leave(void *argument) {
    note(leave);
    pthread_cleanup_push(clean, NULL);
    if (argument) pthread_exit(argument);
    for (;;) pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void *run(const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    pthread_t thread;
    void *result = NULL;
    OK(pthread_create(&thread, attributes, routine, argument));
    if (routine == leave && !argument) OK(pthread_cancel(thread));
    OK(pthread_join(thread, &result));
    return result;
}

static void endings(void) {
    EXPECT(run(NULL, echo, &named) == &named && run(NULL, leave, &named) == &named);
    for (int round = 0; round < 50; round++) EXPECT(run(NULL, leave, NULL) == PTHREAD_CANCELED);
    EXPECT(cleaned == 51);
}

static void c11(void) {
    thrd_t thread;
    int result = 0;
    EXPECT(thrd_create(&thread, c11_echo, (void *)-7) == (was_wrapped ? 1 : thrd_success));
    EXPECT(thrd_join(thread, &result) == thrd_success && result == -7);
}

static void *look_up(void *unused) {
    void *frames[8];
    Dl_info caller;
    note(look_up);
    EXPECT(backtrace(frames, 8) == 3 && dladdr(frames[1], &caller) && !strstr(caller.dli_fname, "roctap"));
    return unused;
}

static int arenas(void) {
    char *text = NULL;
    size_t length = 0;
    int count = 0;
    FILE *stream = open_memstream(&text, &length);
    OK(malloc_info(0, stream) || fclose(stream));
    for (const char *at = text; (at = strstr(at, "<heap nr")); at++) count++;
    free(text);
    return count;
}

static void unnoticed(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    OK(pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    errno = EDOM;
    run(&attributes, echo, NULL);
    EXPECT(errno == EDOM && arenas() == 1);
    run(NULL, look_up, NULL);
    OK(pthread_attr_setstacksize(&attributes, (size_t)1 << 60));
    EXPECT(pthread_create(&thread, &attributes, echo, NULL) == EAGAIN);
}

/* The threads share one processor with their maker and give way to it, so most are made before any has run. */
static void crowd(void) {
    enum { COUNT = 1000 };
    static pthread_t threads[COUNT];
    pthread_attr_t attributes;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    OK(sched_setaffinity(0, sizeof one, &one));
    OK(pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, 1 << 16));
    for (int at = 0; at < COUNT; at++) {
        OK(pthread_create(&threads[at], &attributes, echo, (void *)(intptr_t)at));
        pthread_setschedparam(threads[at], SCHED_IDLE, &(struct sched_param){0});
    }
    for (int at = 0; at < COUNT; at++) {
        void *result = NULL;
        EXPECT(!pthread_join(threads[at], &result) && (intptr_t)result == at);
    }
}

/* None of these changes a namespace. */
static void namespaces(void) {
    int user = open("/proc/self/ns/user", O_RDONLY), host_name = open("/proc/self/ns/uts", O_RDONLY);
    dprintf(1, "files");
    unshare(CLONE_FILES);
    dprintf(1, " user");
    EXPECT(unshare(CLONE_NEWUSER | CLONE_PTRACE) == -1 && errno != EDOM);
    dprintf(1, " net");
    EXPECT(setns(-1, CLONE_NEWNET) == -1);
    dprintf(1, " mount");
    EXPECT(setns(-1, CLONE_NEWNS) == -1 && errno != EDOM);
    dprintf(1, " own-user");
    EXPECT(setns(user, 0) == -1 && errno != EDOM);
    dprintf(1, " own-uts");
    setns(host_name, 0);
    dprintf(1, " ");
}

int main(int argc, char **argv) {
    const char *path = getenv("ROCP_TOOL_LIBRARIES");
    void *listener = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    announced_routine = listener ? dlsym(listener, "announced_routine") : NULL;
    was_wrapped = dlsym(RTLD_DEFAULT, "was_wrapped");
    RUN_SCENARIO(argc, argv, {"endings", endings}, {"c11", c11}, {"unnoticed", unnoticed}, {"crowd", crowd},
                 {"namespaces", namespaces});
    printf("announced %d, named %d, wrapped %d", announced, named, wrapped);
}
