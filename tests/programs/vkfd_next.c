/* A preload that follows the virtual GPU. It counts the calls that reach it, and allocations. */
#define _GNU_SOURCE
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

int next_opens, next_mmaps, next_ioctls, next_allocations;

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);

void *malloc(size_t bytes) {
    next_allocations++;
    return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) {
    next_allocations++;
    return __libc_calloc(count, bytes);
}

int open(const char *path, int flags, mode_t mode) {
    next_opens++;
    return syscall(SYS_open, path, flags, mode);
}

void *mmap(void *at, size_t bytes, int access, int flags, int fd, off_t offset) {
    next_mmaps++;
    return (void *)syscall(SYS_mmap, at, bytes, access, flags, fd, offset);
}

int ioctl(int fd, unsigned long request, void *argument) {
    next_ioctls++;
    return syscall(SYS_ioctl, fd, request, argument);
}
