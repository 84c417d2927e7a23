/* Starts processes in every way. Each image that works prints its id, its parent's and its calls. */
#define _GNU_SOURCE
#include "../check.h"

#include <errno.h>
#include <fcntl.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#pragma weak roctxMarkA

enum { EXEC_FORMS = 9 };
static char **arguments;

static void call(long count) {
    while (count--) roctxMarkA("work");
}

static long cpu_us(void) {
    struct timespec now;
    OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now));
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void say(pid_t parent, long count) { dprintf(1, "%d %d %ld\n", getpid(), parent, count); }

/* With SPIN, it runs for long enough to be sampled. */
static void work_for(pid_t parent, long count) {
    call(count);
    for (long end = getenv("SPIN") ? cpu_us() + 20000 : 0; cpu_us() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
    say(parent, count);
}

static void work(void) { work_for(getppid(), atol(arguments[2])); }

static void wait_for(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

#define IN_CHILD(how, ...)                        \
    do {                                          \
        pid_t child = (pid_t)(how);               \
        if (!child) (void)(__VA_ARGS__), exit(0); \
        wait_for(child);                          \
    } while (0)

/* The lists are longer than the registers hold. */
static int replace(int form, const char *path, char *role) {
#define LIST arguments[0], role, "3", "a", "b", "c", "d", "e", (char *)NULL
    char *list[] = {LIST};
    switch (form) {
    case 0: return execl(path, LIST);
    case 1: return execlp(path, LIST);
    case 2: return execle(path, LIST, environ);
    case 3: return execv(path, list);
    case 4: return execvp(path, list);
    case 5: return execve(path, list, environ);
    case 6: return execvpe(path, list, environ);
    case 7: return execveat(AT_FDCWD, path, list, environ, 0);
    default: return fexecve(open(path, O_RDONLY | O_CLOEXEC), list, environ);
    }
}

static void fail_to_replace(int form) { EXPECT(replace(form, "/dev/null", "none") == -1 && errno == EACCES); }

static void check_list(void) { EXPECT(!strcmp(arguments[3], "a") && !strcmp(arguments[7], "e") && !arguments[8]); }
static void replaced(void) { check_list(), work(); }
static void unrecorded(void) { check_list(), call(1); }

static void replace_at_second_try(int form, char *role) {
    call(1);
    fail_to_replace(form);
    call(1);
    say(getppid(), 2);
    EXPECT(replace(form, arguments[0], role) == 0);
}

/* Its first call comes when its parent is gone, with every descriptor closed but the pipe's. */
static void become_daemon(int pipe_end) {
    pid_t parent = getpid();
    EXPECT(setsid() > 0);
    if (fork()) return;
    while (getppid() == parent) usleep(100);
    EXPECT(dup2(pipe_end, 3) == 3 && !chdir("/") && !close_range(4, ~0u, 0));
    work_for(parent, 30000);
}

static void every_way(void) {
    char *list[] = {arguments[0], "work", "4", NULL}, command[4096], text[64];
    pid_t self = getpid(), started;
    int ends[2];
    /* Enough for the quick path, on which a child must not stay. */
    call(50000);
    IN_CHILD(fork(), work_for(self, 5));
    if (!getenv("SPIN")) {
        call(50000);
        IN_CHILD(_Fork(), work_for(self, 6000));
        call(50000);
        IN_CHILD(syscall(SYS_fork), work_for(self, 7000));
    }
    if (!(started = vfork())) execv(list[0], list), _exit(98);
    wait_for(started);
    if (!(started = vfork())) execv("/dev/null", list), _exit(0);
    wait_for(started);
    OK(posix_spawn(&started, list[0], NULL, NULL, list, environ));
    wait_for(started);
    snprintf(command, sizeof command, "exec '%s' work 8", arguments[0]);
    OK(system(command));
    FILE *output = popen(command, "r");
    EXPECT(output && fgets(text, sizeof text, output) && !pclose(output));
    dprintf(1, "%s", text);
    for (int form = 0; form < EXEC_FORMS; form++) {
        IN_CHILD(fork(), replace_at_second_try(form, "replaced"));
        IN_CHILD(fork(), replace_at_second_try(form, "unrecorded"));
    }
    OK(pipe(ends));
    IN_CHILD(fork(), become_daemon(ends[1]));
    EXPECT(!close(ends[1]) && read(ends[0], text, 1) == 0);
    call(1);
    say(getppid(), getenv("SPIN") ? 50001 : 150001);
}

static void killed_after_failure(void) {
    call(1);
    fail_to_replace(0);
    raise(SIGKILL);
}

/* Each is process 1 of its namespace and a copy of one image, and they start together. */
static void containers(void) {
    int ends[2], count = 8;
    char byte;
    OK(unshare(CLONE_NEWUSER) || pipe(ends));
    for (int calls = 1; calls <= count; calls++) {
        if (fork()) continue;
        OK(unshare(CLONE_NEWPID | CLONE_NEWUTS) || close(ends[1]) || read(ends[0], &byte, 1));
        pid_t parent = getpid();
        IN_CHILD(fork(), work_for(parent, calls));
        exit(0);
    }
    OK(close(ends[1]));
    for (int status; count--;) EXPECT(wait(&status) > 0 && status == 0);
}

/* Works for longer than the first gap between clock pairs, moves to one CPU, and ends as it is told. */
static void moving(void) {
    cpu_set_t one;
    for (int round = 0; round < 30; round++) call(1), usleep((useconds_t)atol(arguments[2]));
    int cpu = sched_getcpu();
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    OK(sched_setaffinity(0, sizeof one, &one));
    printf("%d\n", cpu);
    if (arguments[3]) raise(SIGKILL);
}

static void forgetful(void) {
    OK(clearenv());
    IN_CHILD(fork(), call(2));
}

/* Leaves a daemon that works until its input is closed. */
static void leave_daemon(void) {
    char byte;
    int ends[2];
    OK(pipe(ends));
    if (fork()) {
        EXPECT(read(ends[0], &byte, 1) == 1);
        return;
    }
    EXPECT(setsid() > 0);
    call(2);
    EXPECT(write(ends[1], "", 1) == 1 && read(0, &byte, 1) == 0);
    call(3);
}

int main(int argc, char **argv) {
    arguments = argv;
    RUN_SCENARIO(argc, argv, {"work", work}, {"every_way", every_way}, {"replaced", replaced}, {"unrecorded", unrecorded},
                 {"killed_after_failure", killed_after_failure}, {"containers", containers}, {"moving", moving},
                 {"forgetful", forgetful}, {"leave_daemon", leave_daemon});
    return 0;
}
