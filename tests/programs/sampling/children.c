/* Programs whose forked children begin in awkward circumstances. */
#include "sampled.h"
#include <pty.h>

enum { CHILDREN = 150 };

#ifdef OWN_ALLOCATOR
/* Like jemalloc, it is locked across a fork, by handlers that are registered after the sampler's. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&heap); }

static void unlock(void) { pthread_mutex_unlock(&heap); }

void *malloc(size_t bytes) {
    lock();
    unlock();
    return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) {
    lock();
    unlock();
    return __libc_calloc(count, bytes);
}

__attribute__((constructor)) static void guard_heap(void) { OK(pthread_atfork(lock, unlock, unlock)); }
#endif

/* A child that hangs may be deaf to every other signal. */
static void reap_or_kill(pid_t child) {
    int status = -1;
    EXPECT(child > 0);
    for (long end_ns = wall_ns() + 30000 * MS; !waitpid(child, &status, WNOHANG); usleep(500))
        if (wall_ns() > end_ns) kill(child, SIGKILL);
    EXPECT(status == 0);
}

/* Only the sampler's own thread sees these. */
APART static void after_fork(void) { sleep_ms(200); }

APART static void after_forkpty(void) { sleep_ms(200); }

APART static void after_daemon(void) { sleep_ms(200); }

static void every_way(void) {
    int terminal, ends[2];
    char byte;
    pid_t child = fork();
    if (!child) after_fork(), exit(0);
    reap_or_kill(child);
    child = forkpty(&terminal, NULL, NULL, NULL);
    if (!child) after_forkpty(), exit(0);
    reap_or_kill(child);
    OK(pipe(ends));
    child = fork();
    if (!child) {
        OK(daemon(1, 1));
        after_daemon();
        exit(0);
    }
    reap_or_kill(child);
    close(ends[1]);
    EXPECT(read(ends[0], &byte, 1) == 0);
}

/* The signal's handler finds that there can be no file, and says so. */
static void without_a_directory(void) {
    OK(rename("run", "away"));
    OK(symlink("/dev/null", "run"));
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        if (!child) burn(4), _exit(0);
        reap_or_kill(child);
    }
    OK(unlink("run"));
    OK(rename("away", "run"));
}

/* The first sample comes at about the time that the mark has another plugin make the file. */
static void marking(void) {
    void (*mark)(const char *) = (void (*)(const char *))dlsym(RTLD_DEFAULT, "roctxMarkA");
    if (!mark) abort();
    mark("parent");
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        if (!child) {
            COUNT_TO(i * 1000UL);
            mark("child");
            burn(1);
            _exit(0);
        }
        reap_or_kill(child);
    }
    say("children", CHILDREN);
}

/* Each generation ends through exit, where a leak checker looks. */
static void descending(void) {
    for (int generation = 0; generation < 20; generation++) {
        pid_t child = fork();
        if (child) {
            reap_or_kill(child);
            break;
        }
    }
    burn(5);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(every_way), CASE(without_a_directory), CASE(marking), CASE(descending));
    return 0;
}
