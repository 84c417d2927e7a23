/* Another preloaded library, which counts hipMalloc and getppid and passes them on with RTLD_NEXT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static int calls;

int hipMalloc(void **pointer, size_t bytes) {
    calls++;
    return ((int (*)(void **, size_t))dlsym(RTLD_NEXT, "hipMalloc"))(pointer, bytes);
}

pid_t getppid(void) { return ((pid_t(*)(void))dlsym(RTLD_NEXT, "getppid"))(); }

__attribute__((destructor)) static void print_count(void) { printf("interposed %d\n", calls); }
