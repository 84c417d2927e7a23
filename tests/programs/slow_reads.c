/* Preloaded, this makes reading and copying crawl until a file named `hurry` exists. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

enum { READ_BYTES = 8 << 10, COPY_BYTES = 128 << 10, PAUSE_US = 10000 };

/* Returns how much may pass. A small read, as of a header, is not held up. */
static size_t dawdle(size_t bytes, size_t most) {
    if (bytes <= most || access("hurry", F_OK) == 0) return bytes;
    usleep(PAUSE_US);
    return most;
}

ssize_t read(int fd, void *to, size_t bytes) {
    return syscall(SYS_read, fd, to, dawdle(bytes, READ_BYTES));
}

ssize_t pread64(int fd, void *to, size_t bytes, off64_t at) {
    return syscall(SYS_pread64, fd, to, dawdle(bytes, READ_BYTES), at);
}

ssize_t copy_file_range(int from, off64_t *from_at, int to, off64_t *to_at, size_t bytes, unsigned flags) {
    return syscall(SYS_copy_file_range, from, from_at, to, to_at, dawdle(bytes, COPY_BYTES), flags);
}
