/* Calls that all return: nested, inlined, recursive, on threads and on stacks of their own. */
// cppcheck-suppress-file [swapcontextCalled, getcontextCalled, intToPointerCast]
#define _GNU_SOURCE
#include "traced.h"
#include <errno.h>
#include <ucontext.h>

LEAF(leaf)
LEAF_WITH_BIG_FRAME(roomy)

static INLINED void inner_inlined(void) { leaf(); }

static INLINED void inlined(void) {
    inner_inlined();
    inner_inlined();
}

APART static void ends_in_a_call(void) { roomy(); }

/* The stack pointer differs between its two hooks. */
APART static void grows_its_frame(int bytes) {
    char room[bytes];
    __asm__ volatile("" : : "r"(room) : "memory");
    inlined();
}

static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void nested(void) {
    for (volatile int i = 0; i < 3; i++) {
        inlined();
        ends_in_a_call();
        grows_its_frame(500 - 100 * i);
    }
    int pair[] = {fibonacci(4), 1};
    qsort(pair, 2, sizeof *pair, compare);
    printf("%d %d\n", pair[0], pair[1]);
}

static pthread_key_t key;

static void forget(void *value) {
    (void)value;
    leaf();
}

static void *worker(void *calls) {
    char name[16];
    snprintf(name, sizeof name, "worker %ld", (long)calls);
    OK(pthread_setname_np(pthread_self(), name));
    OK(pthread_setspecific(key, calls));
    for (long i = 0; i < (long)calls; i++) leaf();
    return NULL;
}

static void threads(void) {
    pthread_t all[3];
    OK(pthread_key_create(&key, forget));
    for (long i = 0; i < 3; i++) OK(pthread_create(&all[i], NULL, worker, (void *)(1000 * (i + 1))));
    for (int i = 0; i < 3; i++) OK(pthread_join(all[i], NULL));
}

static void many_threads(void) {
    OK(pthread_key_create(&key, NULL));
    for (int i = 0; i < 300; i++) on_a_thread(worker, (void *)7);
}

APART static void descend(int levels) {
    if (levels > 1) descend(levels - 1);
    else sleep_ms(10);
}

static void deep(void) {
    descend(100000);
    leaf();
}

static void *cramped(void *unused) {
    roomy();
    PUSH("region");
    for (int i = 0; i < 100000; i++) leaf();
    POP("region");
    return unused;
}

/* The tracer's first event, its first region and its changes of chunk are all on this stack. */
UNTRACED static void small_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstacksize(&attributes, 16 << 10));
    OK(pthread_create(&thread, &attributes, cramped, NULL));
    OK(pthread_join(thread, NULL));
}

APART static double passes_errno(int expected, double value) {
    EXPECT(*(volatile int *)&errno == expected);
    errno = expected + 1;
    return 2 * value;
}

UNTRACED static void *check_errno(void *unused) {
    for (int i = 1000; i < 301000; i++) {
        *(volatile int *)&errno = i;
        EXPECT(passes_errno(i, i) == 2.0 * i && *(volatile int *)&errno == i + 1);
    }
    return unused;
}

static void keeps_errno(void) { on_a_thread(check_errno, NULL); }

static ucontext_t scheduler, tasks[2];

APART static void yield(int task) { OK(swapcontext(&tasks[task], &scheduler)); }

APART static void step(int task) {
    leaf();
    yield(task);
    roomy();
}

static void task_body(int task) {
    for (int i = 0; i < 50; i++) step(task);
}

APART static void resume(int task) { OK(swapcontext(&scheduler, &tasks[task])); }

UNTRACED static void prepare(int task, char *stack, size_t size) {
    OK(getcontext(&tasks[task]));
    tasks[task].uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    tasks[task].uc_link = &scheduler;
    makecontext(&tasks[task], (void (*)(void))task_body, 1, task);
}

LEAF(afterwards)

/* One task's stack is below the scheduler's, and the other's is within it. */
static void coroutines(void) {
    static char below[1 << 16];
    char within[1 << 16];
    prepare(0, below, sizeof below);
    prepare(1, within, sizeof within);
    for (int i = 0; i < 2 * 51; i++) resume(i % 2);
    afterwards();
}

UNTRACED int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(nested), CASE(threads), CASE(many_threads), CASE(deep),
                 CASE(small_stack), CASE(keeps_errno), CASE(coroutines));
}
