/* Replaces the functions that a signal handler must not call, and counts the calls that its thread
 * makes while its own code makes none. Its argument is a build of part.c. */
#include "sampled.h"
#include <link.h>

static _Thread_local volatile long watching, calls, ever;

static void note(void) { calls += watching, ever++; }

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

void *malloc(size_t bytes) { return note(), __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return note(), __libc_calloc(count, bytes); }
void *realloc(void *old, size_t bytes) { return note(), __libc_realloc(old, bytes); }
void free(void *old) { note(), __libc_free(old); }
int posix_memalign(void **out, size_t alignment, size_t bytes) {
    return note(), (*out = __libc_memalign(alignment, bytes)) ? 0 : ENOMEM;
}

#define WATCH(type, name, parameters, ...)                               \
    type name parameters {                                               \
        static __typeof__(name) *real;                                   \
        note();                                                          \
        if (!real) real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);   \
        return real(__VA_ARGS__);                                        \
    }
WATCH(int, pthread_mutex_lock, (pthread_mutex_t * lock), lock)
WATCH(int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock), lock)
WATCH(int, dladdr, (const void *address, Dl_info *info), address, info)
WATCH(int, dl_iterate_phdr, (int (*visit)(struct dl_phdr_info *, size_t, void *), void *data), visit, data)

/* These are safe in libc, but I/O tracers and communication libraries wrap them, and take locks. */
WATCH(void *, mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset), at, bytes,
      access, flags, file, offset)
WATCH(int, munmap, (void *at, size_t bytes), at, bytes)
WATCH(ssize_t, read, (int file, void *to, size_t bytes), file, to, bytes)
WATCH(ssize_t, pwrite64, (int file, const void *from, size_t bytes, off64_t at), file, from, bytes, at)
WATCH(int, close, (int file), file)

/* Long stacks that keep changing fill several chunks of the recording. */
APART static void wander(void (*run_part)(unsigned long), int depth, unsigned path) {
    if (!depth) {
        run_part(20000);
    } else if (path >> depth % 32 & 1) {
        wander(run_part, depth - 1, path);
        __asm__ volatile("nop");
    } else {
        wander(run_part, depth - 1, path);
    }
}

/* The library and the thread are new, so the handler meets each for the first time. */
static void *watched(void *path) {
    void *library = dlopen(path, RTLD_NOW);
    EXPECT(library && ever > 0);
    void (*run_part)(unsigned long) = dlsym(library, "run_part");
    unsigned random = 1;
    watching = 1;
    FOR_MS(400) for (int i = 0; i < 10; i++) wander(run_part, 100, random = random * 69069 + 1);
    sleep_ms(50);
    burn(20);
    watching = 0;
    EXPECT(calls == 0);
    OK(dlclose(library));
    return NULL;
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    watched(argv[1]);
    join(start(watched, argv[1]));
    return 0;
}
