/* A library whose constructor starts a thread, before a preloaded library's constructor has run. */
#include "sampled.h"
#include <semaphore.h>

static sem_t go;
static pthread_t thread;

BURNER(in_early_thread)

static void *early_thread(void *unused) {
    OK(sem_wait(&go));
    in_early_thread(400);
    return unused;
}

__attribute__((constructor)) static void start_early(void) {
    EXPECT(count_entries("/proc/self/task") == 1);
    OK(sem_init(&go, 0, 0));
    thread = start(early_thread, NULL);
}

void finish_early_thread(void) {
    OK(sem_post(&go));
    join(thread);
}
