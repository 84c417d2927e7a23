/* Preloaded, makes the machine look broken as its variables say:
 *   FAULT_PATH, FAULT_ERRNO  opening a path that starts so fails with that number
 *   FAULT_FREE_BYTES         every file system has that much room */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

int open64(const char *path, int flags, ...) {
    const char *start = getenv("FAULT_PATH"), *number = getenv("FAULT_ERRNO");
    if (start && number && !strncmp(path, start, strlen(start))) {
        errno = atoi(number);
        return -1;
    }
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
}

int statvfs(const char *path, struct statvfs *status) {
    const char *free_bytes = getenv("FAULT_FREE_BYTES");
    int result = ((int (*)(const char *, struct statvfs *))dlsym(RTLD_NEXT, "statvfs"))(path, status);
    if (!result && free_bytes) status->f_bavail = strtoull(free_bytes, NULL, 10) / status->f_frsize;
    return result;
}
