/* New processes, made in the middle of calls. */
#include "traced.h"
#include <sys/wait.h>

LEAF(leaf)
LEAF(in_child)
LEAF_WITH_BIG_FRAME(in_parent)

static char *self;

UNTRACED static void wait_for(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

APART static pid_t split(void) {
    leaf();
    return fork();
}

static void forking(void) {
    PUSH("region");
    pid_t child = split();
    for (int i = 0; i < 5; i++) child ? in_parent() : in_child();
    POP("region");
    leaf();
    if (child) wait_for(child);
}

static volatile int is_done;

static void *churn(void *unused) {
    while (!is_done) leaf();
    return unused;
}

/* Another thread is inside a hook at most of the forks. */
static void forking_beside_a_thread(void) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, churn, NULL));
    for (int i = 0; i < 20; i++) {
        pid_t child = split();
        if (!child) {
            in_child();
            _exit(0);
        }
        wait_for(child);
    }
    is_done = 1;
    OK(pthread_join(thread, NULL));
}

static void new_image(void) { leaf(); }

APART static void replace(void) {
    execl(self, self, "new_image", (char *)NULL);
    _exit(1);
}

static void execing(void) {
    leaf();
    replace();
}

APART static void spawn(void) {
    // cppcheck-suppress vforkCalled
    pid_t child = vfork();
    if (!child) replace();
    wait_for(child);
    in_parent();
}

static void vforking(void) {
    spawn();
    leaf();
}

UNTRACED int main(int argc, char **argv) {
    self = argv[0];
    RUN_SCENARIO(argc, argv, CASE(forking), CASE(forking_beside_a_thread), CASE(new_image),
                 CASE(execing), CASE(vforking));
}
