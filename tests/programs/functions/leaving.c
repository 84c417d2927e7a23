/* Calls that never return. */
#include "traced.h"
#include <setjmp.h>
#include <signal.h>

LEAF(leaf)
LEAF_WITH_BIG_FRAME(recover)

static void (*volatile leave)(void);

static INLINED void inlined(void) { leave(); }

APART static void inner(void) {
    leaf();
    inlined();
}

APART static void outer(void) { inner(); }

static jmp_buf target;

UNTRACED static void jump(void) { longjmp(target, 1); }

APART static void attempt(void) {
    for (volatile int i = 0; i < 3; i++) {
        if (!setjmp(target)) outer();
        else recover();
    }
}

static void jumping(void) {
    leave = jump;
    attempt();
    leaf();
}

/* The time after a jump is the target's, even if no hook follows for a while. */
static void jumping_then_sleeping(void) {
    leave = jump;
    if (!setjmp(target)) outer();
    sleep_ms(20);
}

APART static void recurse(int depth) {
    if (depth == 2 && setjmp(target)) {
        recover();
        return;
    }
    if (depth == 4) jump();
    if (depth < 4) recurse(depth + 1);
    leaf();
}

static void jumping_in_recursion(void) { recurse(1); }

UNTRACED static void end_thread(void) { pthread_exit(NULL); }

/* The request is pending during hooks, and must wait for the program's own cancellation point. */
UNTRACED static void cancel_thread(void) {
    OK(pthread_cancel(pthread_self()));
    for (int i = 0; i < 200000; i++) leaf();
    pthread_testcancel();
}

static void clean_up(void *unused) {
    (void)unused;
    leaf();
}

static void *worker(void *unused) {
    pthread_cleanup_push(clean_up, NULL);
    outer();
    pthread_cleanup_pop(0);
    return unused;
}

static void thread_exit(void) {
    leave = end_thread;
    on_a_thread(worker, NULL);
    leaf();
}

static void thread_cancel(void) {
    leave = cancel_thread;
    on_a_thread(worker, NULL);
    leaf();
}

static volatile int is_spinning;

static void *spin(void *unused) {
    OK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL));
    is_spinning = 1;
    while (is_spinning) leaf();
    return unused;
}

UNTRACED static pthread_t start_spinning(void) {
    pthread_t thread;
    is_spinning = 0;
    OK(pthread_create(&thread, NULL, spin, NULL));
    while (!is_spinning) usleep(10);
    return thread;
}

/* The loop is nearly all hooks, so that is where the threads are cancelled. */
static void async_cancel(void) {
    for (unsigned i = 0; i < 60; i++) {
        pthread_t thread = start_spinning();
        usleep(i * 10);
        OK(pthread_cancel(thread));
        OK(pthread_join(thread, NULL));
    }
}

static void *quit(void *unused) {
    (void)unused;
    recover();
    exit(0);
}

static void exit_on_a_thread(void) {
    start_spinning();
    on_a_thread(quit, NULL);
}

static void *outlive(void *first) {
    OK(pthread_join(*(pthread_t *)first, NULL));
    leaf();
    return NULL;
}

static void main_thread_exit(void) {
    static pthread_t first, second;
    first = pthread_self();
    OK(pthread_create(&second, NULL, outlive, &first));
    leave = end_thread;
    outer();
}

static void handler(void) { leaf(); }

static const char *how;

UNTRACED static void end_process(void) {
    PUSH("unfinished");
    sleep_ms(10);
    leaf();
    if (!strcmp(how, "exit")) exit(3);
    if (!strcmp(how, "quick_exit")) quick_exit(3);
    if (!strcmp(how, "_exit")) _exit(3);
    raise(SIGKILL);
}

static void process_end(void) {
    OK(atexit(handler));
    OK(at_quick_exit(handler));
    leave = end_process;
    outer();
}

static void unmatched(void) {
    POP("never pushed");
    PUSH("a");
    POP("never pushed");
    leaf();
    POP("a");
    POP("a");
    leaf();
}

APART static void begin(void) { PUSH("spanning"); }

APART static void end(void) {
    POP("spanning");
    leaf();
}

static void spanning(void) {
    begin();
    leaf();
    end();
}

UNTRACED int main(int argc, char **argv) {
    how = argv[argc - 1];
    RUN_SCENARIO(argc, argv, CASE(jumping), CASE(jumping_then_sleeping), CASE(jumping_in_recursion),
                 CASE(thread_exit), CASE(thread_cancel), CASE(process_end), CASE(unmatched),
                 CASE(spanning), CASE(async_cancel), CASE(exit_on_a_thread), CASE(main_thread_exit));
}
