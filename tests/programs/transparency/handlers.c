/* A program with one thread, whose signal handlers interrupt malloc and then fork or set the user. */
#define _GNU_SOURCE
#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static volatile sig_atomic_t is_child, signals, prepared;

static void reap(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 5);
}

/* Changes if a thread is replaced. */
static long sum_of_thread_ids(void) {
    _Alignas(struct dirent64) char entries[1024];
    int tasks = open("/proc/self/task", O_RDONLY);
    long sum = 0, length = syscall(SYS_getdents64, tasks, entries, sizeof entries);
    for (long at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen)
        sum += atol(((struct dirent64 *)(entries + at))->d_name);
    close(tasks);
    return sum;
}

static void on_crash(int number) {
    long before = sum_of_thread_ids();
    OK(setuid(getuid()));
    EXPECT(sum_of_thread_ids() == before);
    pid_t child = fork();
    if (!child) execlp("sh", "sh", "-c", "echo a debugger; exit 5", NULL);
    reap(child);
    _exit(number);
}

/* glibc finds the second `free` while it holds its lock. The handler has little stack. */
static void crash(void) {
    static char stack[16 << 10];
    const stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
    const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK};
    OK(sigaltstack(&alternate, NULL) || sigaction(SIGABRT, &action, NULL));
    void *volatile blocks[] = {malloc(100000), malloc(100000)};
    free(blocks[0]);
    // cppcheck-suppress doubleFree
    free(blocks[0]);
}

static void on_alarm(int number) {
    (void)number;
    pid_t child = fork();
    if (child) reap(child), signals++;
    else is_child = 1;
}

static void ring(void) { OK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500}, NULL)); }

/* Each child goes back into the call that was interrupted. */
static void timer(void) {
    signal(SIGALRM, on_alarm);
    for (int round = 0; round < 40; round++) {
        for (ring(); signals == round && !is_child;) {
            void *volatile block = malloc(5000);
            free(block);
        }
        if (is_child) exit(5);
    }
    printf("%d children\n", signals);
}

static void prepare(void) { prepared++; }

/* Outside malloc, a handler's fork is an ordinary one. */
static void elsewhere(void) {
    OK(pthread_atfork(prepare, NULL, NULL));
    signal(SIGALRM, on_alarm);
    raise(SIGALRM);
    if (is_child) exit(5);
    printf("%d prepared\n", prepared);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"crash", crash}, {"timer", timer}, {"elsewhere", elsewhere});
    return 0;
}
