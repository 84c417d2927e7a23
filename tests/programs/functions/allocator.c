/* Replaces malloc with an instrumented one. It fails if a hook allocates while the lock is held. */
#include "traced.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread volatile int is_inside;

LEAF(under_the_lock)
LEAF(new_under_the_lock)
static __thread volatile int is_program;

UNTRACED static void lock_and_call(void) {
    EXPECT(!is_inside);
    OK(pthread_mutex_lock(&lock));
    is_inside = 1;
    is_program ? new_under_the_lock() : under_the_lock();
    is_inside = 0;
    OK(pthread_mutex_unlock(&lock));
}

/* A thread's very first hook runs with the lock held. */
UNTRACED void *malloc(size_t size) { return lock_and_call(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return lock_and_call(), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return lock_and_call(), __libc_realloc(old, size); }
void free(void *block) { lock_and_call(), __libc_free(block); }

int posix_memalign(void **block, size_t alignment, size_t size) {
    lock_and_call();
    return !(*block = __libc_memalign(alignment, size));
}

UNTRACED static void *worker(void *unused) {
    is_program = 1;
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(16);
        free(block);
    }
    is_program = 0;
    return unused;
}

int main(void) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, worker, NULL));
    worker(NULL);
    OK(pthread_join(thread, NULL));
}
