/* Instrumented signal handlers. A storm prints its own count of each function's calls. */
#define _GNU_SOURCE
#include "stepping.h"
#include "traced.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>

LEAF(leaf)
LEAF(in_handler)
LEAF_WITH_BIG_FRAME(afterwards)

static volatile long handled;
static volatile sig_atomic_t escapes;
static sigjmp_buf target;

enum { STORM_SIGNALS = 500 };

UNTRACED static void set_timer(long microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    OK(setitimer(ITIMER_REAL, &timer, NULL));
}

static void handler(int number) {
    (void)number;
    /* On a slow machine, the signals may leave no time for anything else. */
    if (++handled == STORM_SIGNALS) set_timer(0);
    in_handler();
    if (escapes) siglongjmp(target, 1);
}

APART static void interrupted(void) {
    OK(raise(SIGALRM));
    leaf();
}

static void raising(void) {
    for (volatile int i = 0; i < 3; i++) interrupted();
    afterwards();
}

APART static void escaping(void) {
    escapes = 1;
    for (volatile int i = 0; i < 3; i++) {
        if (!sigsetjmp(target, 1)) interrupted();
    }
    afterwards();
}

APART static void work(void) { leaf(); }

/* The loop is nearly all hooks, so that is where the signals land. */
APART static void storm(void) {
    static volatile long calls;
    /* If the jump restored the mask, the next signal could come before it had left the handler's
     * stack, and so on until that was full. */
    if (!sigsetjmp(target, 0)) set_timer(100);
    sigset_t none;
    OK(sigemptyset(&none));
    OK(sigprocmask(SIG_SETMASK, &none, NULL));
    while (handled < STORM_SIGNALS) {
        work();
        calls++;
    }
    escapes = 0;
    for (int i = 0; i < 1000; i++) afterwards();
    printf("%ld %ld\n", handled, calls);
}

UNTRACED static void escaping_storm(void) {
    escapes = 1;
    storm();
}

enum { TRAP_FLAG = 0x100, SYSCALL = 0x050f, STEPS = 200, FARTHEST = 6 };
static volatile int step, first_step, second_step;

/* The processor traps after each instruction, and two of those traps call the handler. */
UNTRACED static void trapped(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (++step == first_step || step == second_step) handler(number);
    /* A system call might block the trap, which is fatal. */
    if (step == second_step || !memcmp(info->si_addr, &(short){SYSCALL}, 2)) registers[REG_EFL] &= ~TRAP_FLAG;
}

/* Two signals, a few instructions apart, at every instruction of the hooks. */
APART static void stepping(void) {
    long calls = 0;
    OK(sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = trapped, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL));
    for (first_step = 1; first_step <= STEPS; first_step++) {
        for (second_step = first_step + 1; second_step <= first_step + FARTHEST; second_step += 2, calls++) {
            step = 0;
            start_stepping();
            work();
            stop_stepping();
        }
    }
    printf("%ld %ld\n", handled, calls);
}

UNTRACED int main(int argc, char **argv) {
    /* The second argument puts the handler's stack above or below that of what it interrupts. */
    static char below[1 << 16];
    char above[sizeof below];
    stack_t stack = {.ss_size = sizeof below};
    if (!strcmp(argv[argc - 1], "above")) stack.ss_sp = above;
    if (!strcmp(argv[argc - 1], "below")) stack.ss_sp = below;
    if (stack.ss_sp) OK(sigaltstack(&stack, NULL));
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART};
    OK(sigaction(SIGALRM, &action, NULL));
    RUN_SCENARIO(argc, argv, CASE(raising), CASE(escaping), CASE(storm), CASE(escaping_storm), CASE(stepping));
}
