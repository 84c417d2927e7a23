/* A library whose constructor makes its process's first ROCTx calls, under the loader's lock.
 * With ON_THREAD it makes them on another thread, and waits for that. */
#include <pthread.h>
#include <stddef.h>

void roctxMarkA(const char *);

static void *mark(void *unused) {
    for (int i = 0; i < 1000; i++) roctxMarkA("loading");
    return unused;
}

__attribute__((constructor)) static void load(void) {
#ifdef ON_THREAD
    pthread_t thread;
    if (!pthread_create(&thread, NULL, mark, NULL)) pthread_join(thread, NULL);
#else
    mark(NULL);
#endif
}
