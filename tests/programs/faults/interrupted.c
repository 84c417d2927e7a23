/* Ends in the places where ending is hardest: in a signal handler, and after the last finalizer. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "../check.h"
#include "marks.h"

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
extern void __libc_free(void *);

/* Where glibc's allocator would wait for its own lock for ever, this one fails. */
static __thread volatile int is_locked;
#define UNTRACED __attribute__((no_instrument_function))
UNTRACED void *malloc(size_t bytes) { return EXPECT(!is_locked), __libc_malloc(bytes); }
UNTRACED void *calloc(size_t count, size_t bytes) { return EXPECT(!is_locked), __libc_calloc(count, bytes); }
UNTRACED void *realloc(void *old, size_t bytes) { return EXPECT(!is_locked), __libc_realloc(old, bytes); }
UNTRACED void free(void *old) { EXPECT(!is_locked || !old), __libc_free(old); }

static void leave(int number) { exit(number); }

static void inside_malloc(void) {
    roctxMarkA("before");
    signal(SIGTERM, leave);
    is_locked = 1;
    raise(SIGTERM);
}

static void *keep_calling(void *unused) {
    for (;;) roctxMarkA("a name that fills chunks quickly, so that the signal may land in a change of them");
    return unused;
}

/* Each child is interrupted after a different time, the first before it has a file. */
static void anywhere(void) {
    for (int child = 0, status; child < 60; child++) {
        if (!fork()) {
            pthread_t other;
            signal(SIGALRM, leave);
            OK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + child * child}, NULL));
            sigset_t alarm, before;
            sigemptyset(&alarm), sigaddset(&alarm, SIGALRM);
            OK(pthread_sigmask(SIG_BLOCK, &alarm, &before));
            if (child % 2) OK(pthread_create(&other, NULL, keep_calling, NULL));
            OK(pthread_sigmask(SIG_SETMASK, &before, NULL));
            keep_calling(NULL);
        }
        EXPECT(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == SIGALRM);
    }
}

static void broken_pipe(void) {
    int ends[2];
    OK(pipe(ends));
    close(ends[0]);
    roctxMarkA("before");
    /* The C library writes this after every exit handler and destructor. */
    EXPECT(dup2(ends[1], 1) == 1 && fputs("late", stdout) >= 0);
}

UNTRACED static void leave_at_once(int number) { _exit(number); }

/* Handles the signal on an alternate stack with so much room beside the kernel's frame, and nothing below it. */
static void handle_on_alternate(int number, void (*handler)(int), size_t room) {
    const size_t frame = getauxval(AT_MINSIGSTKSZ), bytes = (frame ? frame : 4096) + room;
    static char pages[32][4096] __attribute__((aligned(4096)));
    OK(mprotect(pages[0], sizeof pages[0], PROT_NONE));
    OK(sigaltstack(&(stack_t){.ss_sp = pages[1], .ss_size = bytes}, NULL));
    OK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL));
}

static void small_handler(void) {
    roctxMarkA("before");
    /* With nothing to sample, which would need a second frame. */
    OK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(unsigned long){1ul << 32}, NULL, 8));
    handle_on_alternate(SIGTERM, leave_at_once, 2048);
    raise(SIGTERM);
}

static void *mark_in_child(void *unused) {
    int status;
    if (!fork()) roctxMarkA("child"), _exit(0);
    EXPECT(wait(&status) > 0 && status == 0);
    return unused;
}

static void small_thread(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstacksize(&attributes, 16384));
    OK(pthread_create(&thread, &attributes, mark_in_child, NULL));
    OK(pthread_join(thread, NULL));
}

static void new_ranges(int number) {
    volatile int kept[64];
    char name[16];
    for (int i = 0; i < 64; i++) kept[i] = number;
    /* Each new name sends the function tracer to a stack of its own. */
    for (int i = 0; i < 20000; i++) sprintf(name, "%d", i), roctxRangePushA(name), roctxRangePop();
    for (int i = 0; i < 64; i++) EXPECT(kept[i] == number);
}

static void sampled_handler(void) {
    handle_on_alternate(SIGUSR1, new_ranges, 64 << 10);
    raise(SIGUSR1);
}

static void bare_exit(void) { syscall(SYS_exit, 5); }

static void closed_input(void) { EXPECT(fcntl(0, F_GETFD) < 0); }

static pid_t doomed(int number) {
    const pid_t child = fork();
    if (!child) roctxMarkA("child"), raise(number);
    return child;
}

static void each_wait(void) {
    int status;
    siginfo_t info;
    EXPECT(doomed(SIGHUP) > 0 && wait(NULL) > 0);
    EXPECT(waitpid(doomed(SIGKILL), &status, 0) > 0 && WTERMSIG(status) == SIGKILL);
    EXPECT(doomed(SIGUSR1) > 0 && wait3(&status, 0, NULL) > 0 && WTERMSIG(status) == SIGUSR1);
    EXPECT(wait4(doomed(SIGUSR2), NULL, 0, NULL) > 0);
    EXPECT(waitid(P_PID, (id_t)doomed(SIGTERM), &info, WEXITED) == 0 && info.si_status == SIGTERM);
    const pid_t stopped = doomed(SIGSTOP);
    EXPECT(waitpid(stopped, &status, WUNTRACED) == stopped && WIFSTOPPED(status));
    EXPECT(!kill(stopped, SIGALRM) && !kill(stopped, SIGCONT) && waitpid(stopped, &status, 0) == stopped);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"inside_malloc", inside_malloc}, {"anywhere", anywhere},
                 {"broken_pipe", broken_pipe}, {"each_wait", each_wait},
                 {"small_handler", small_handler}, {"small_thread", small_thread},
                 {"sampled_handler", sampled_handler}, {"bare_exit", bare_exit}, {"closed_input", closed_input});
}
