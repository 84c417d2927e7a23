/* Built with -finstrument-functions. Each scenario does one thing that a listener hears of. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include "check.h"

#define UNSEEN __attribute__((no_instrument_function))

void __longjmp_chk(sigjmp_buf, int) __attribute__((noreturn));

void inner(void) {}

void *in_thread(void *data) { return data; }

void calls(void) {
    pthread_t thread;
    errno = EDOM;
    inner();
    EXPECT(errno == EDOM);
    OK(pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL));
}

static sigjmp_buf target;

void leap(int how) {
    if (how == 0) longjmp(target, 1);
    if (how == 1) _longjmp(target, 2);
    if (how == 2) __longjmp_chk(target, 3);
    siglongjmp(target, 4);
}

void jumps(void) {
    signal(SIGUSR1, leap);
    int how = sigsetjmp(target, 1);
    if (how < 3) leap(how);
    if (how == 3) raise(SIGUSR1);
}

void unloading(void) {
    /* This unloads nothing, and so is not heard. */
    EXPECT(!dlclose(dlopen("libc.so.6", RTLD_NOW)));
    void *library = dlopen("libm.so.6", RTLD_NOW);
    errno = EDOM;
    EXPECT(library && !dlclose(library) && errno == EDOM && !dlerror());
}

void handler(void) {}

void quick(void) {
    OK(at_quick_exit(handler));
    quick_exit(3);
}

UNSEEN int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"inner", inner}, {"calls", calls}, {"jumps", jumps}, {"unloading", unloading},
                 {"quick", quick});
}
