/* A malloc that ends the program if it is entered twice by one thread or given another's block. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MARK = 0x0a110c, HEADER = 16 };
static _Alignas(4096) char heap[1 << 30];
static size_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int is_inside __attribute__((tls_model("initial-exec")));

static size_t *header_of(void *block) {
    size_t *header = (size_t *)block - 2;
    if ((uintptr_t)block - (uintptr_t)heap >= sizeof heap || header[0] != MARK) abort();
    return header;
}

void *memalign(size_t alignment, size_t bytes) {
    if (is_inside++) abort();
    pthread_mutex_lock(&lock);
    if (alignment < HEADER) alignment = HEADER;
    uintptr_t start = ((uintptr_t)heap + used + HEADER + alignment - 1) & -alignment;
    used = start - (uintptr_t)heap + bytes;
    if (used > sizeof heap) abort();
    pthread_mutex_unlock(&lock);
    is_inside--;
    size_t *block = (size_t *)start;
    block[-2] = MARK, block[-1] = bytes;
    return block;
}

void *malloc(size_t bytes) { return memalign(HEADER, bytes); }
void *calloc(size_t count, size_t bytes) { return memalign(HEADER, count * bytes); }
void *aligned_alloc(size_t alignment, size_t bytes) { return memalign(alignment, bytes); }
size_t malloc_usable_size(void *block) { return block ? header_of(block)[1] : 0; }

int posix_memalign(void **block, size_t alignment, size_t bytes) {
    *block = memalign(alignment, bytes);
    return 0;
}

void free(void *block) {
    if (block) header_of(block)[0] = 0;
}

void *realloc(void *block, size_t bytes) {
    size_t had = malloc_usable_size(block);
    void *moved = memalign(HEADER, bytes);
    if (block) memcpy(moved, block, had < bytes ? had : bytes);
    free(block);
    return moved;
}
