/* Reaches a runtime, named by the second argument, in the ways that bypass plain linking. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

enum { THREADS = 8 };
static const char *runtime;
static void *handle;
__attribute__((weak)) int hipMalloc(void **, size_t);

static void open_runtime(int flags) { EXPECT((handle = dlopen(runtime, RTLD_NOW | flags))); }

/* As Python and Triton do, on the real runtime. */
static void late(void) {
    int count = 0, (*get_count)(int *) = NULL;
    void *memory;
    open_runtime(RTLD_LOCAL);
    int (*get_address)(const char *, void *, int, uint64_t, void *) = dlsym(handle, "hipGetProcAddress");
    OK(get_address("hipGetDeviceCount", &get_count, 600, 0, NULL));
    OK(get_count(&count));
    OK(((hip_function)dlsym(handle, "hipMalloc"))(&memory, 64));
    OK(((int (*)(void *))dlsym(handle, "hipFree"))(memory));
    EXPECT(!dlerror() && !dlsym(handle, "hipLinkCreate") && dlerror());
    printf("%d devices\n", count);
}

static void probe(void) {
    EXPECT(!dlsym(RTLD_DEFAULT, "hipMalloc") && strstr(dlerror(), "hipMalloc"));
    EXPECT(dlsym(RTLD_DEFAULT, "roctxMarkA") && getppid());
    printf("weak call gives %d\n", hipMalloc(NULL, 1));
    open_runtime(RTLD_GLOBAL);
    EXPECT(!dlsym(RTLD_DEFAULT, "hipFree"));
    printf("then %d\n", ((hip_function)dlsym(RTLD_DEFAULT, "hipMalloc"))(NULL, 2));
}

/* Each of these is the first call into its runtime, which must keep every register. */
static void registers(void) {
    open_runtime(RTLD_LOCAL);
    int (*clamp)(void *, float, float) = dlsym(handle, "hipTexRefSetMipmapLevelClamp");
    int (*reduce)(long, long, long, int, int, long, long) = dlsym(handle, "ncclAllReduce");
    errno = EDOM;
    int clamped = clamp(NULL, 4, 2), reduced = reduce(1, 2, 3, 4, 5, 6, 7);
    EXPECT(errno == EDOM);
    OK(dlclose(handle));
    printf("%d %d %d\n", clamped, reduced, clamp(NULL, 1, 1));
}

static void thrice(void) {
    open_runtime(RTLD_GLOBAL);
    for (size_t i = 0; i < 3; i++) EXPECT(hipMalloc(NULL, i) == (int)i && getppid());
}

static void by_name(void) {
    open_runtime(RTLD_LOCAL);
    int (*function)(void *, unsigned, long, long, long, long, long, long, long, long, long, long, long, long) =
        dlsym(handle, getenv("FUNCTION"));
    printf("%d\n", function(NULL, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
}

/* Here the library is the host. */
static void local_host(void) {
    open_runtime(RTLD_LOCAL);
    OK(((int (*)(void *))dlsym(handle, "rocprofiler_force_configure"))(NULL));
}

static pthread_barrier_t gate;

static void *call_once(void *unused) {
    pthread_barrier_wait(&gate);
    EXPECT(hipMalloc(NULL, 5) == 5);
    return unused;
}

static void race(void) {
    pthread_t threads[THREADS];
    open_runtime(RTLD_GLOBAL);
    OK(pthread_barrier_init(&gate, NULL, THREADS));
    for (int i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, call_once, NULL));
    for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
}

int main(int argc, char **argv) {
    runtime = argc > 2 ? argv[2] : NULL;
    RUN_SCENARIO(argc, argv, {"late", late}, {"probe", probe}, {"registers", registers}, {"thrice", thrice},
                 {"race", race}, {"by_name", by_name}, {"local_host", local_host});
    return 0;
}
