/* Preloaded, this makes recordings look as if their file system had no shared mappings. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *address, size_t bytes, int access, int flags, int fd, off_t offset) {
    /* The writer moves its descriptor out of the program's way. */
    if ((flags & MAP_SHARED) && fd >= 512) {
        errno = ENODEV;
        return MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, address, bytes, access, flags, fd, offset);
}
