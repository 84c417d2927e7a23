/* Has the host start, and so read its settings, on the smallest stack that a thread can have. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <roctap/extension.h>

static void *start(void *host) {
    __typeof__(roctap_start) *start_plugins = dlsym(host, "roctap_start");
    errno = EDOM;
    start_plugins();
    EXPECT(errno == EDOM);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_attr_t small;
    EXPECT(argc == 2);
    void *host = dlopen(argv[1], RTLD_NOW);
    EXPECT(host);
    OK(pthread_attr_init(&small) || pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN));
    OK(pthread_create(&thread, &small, start, host) || pthread_join(thread, NULL));
    puts("survived");
    return 0;
}
