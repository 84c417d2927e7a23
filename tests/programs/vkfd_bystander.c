/* Makes calls that do not concern the GPU driver, and prints all that it can observe of them.
 * It is linked to vkfd_next.c. The output must be the same with and without the virtual GPU. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern int next_opens, next_mmaps, next_ioctls, next_allocations;
static int early_fd = -1, has_searched;

/* After the first call, a signal handler may make others, so they must not call dlsym. That would clear dlerror. */
static void before_constructors(void) {
    early_fd = open("/dev/zero", O_RDONLY);
    has_searched = dlsym(RTLD_DEFAULT, "no such symbol") != NULL;
    close(open64("/dev/zero", O_RDONLY));
    munmap(mmap64(NULL, 4096, PROT_READ, MAP_PRIVATE, early_fd, 4096), 4096);
    has_searched |= dlerror() == NULL;
}
__attribute__((used, section(".preinit_array"))) static void (*preinit)(void) = before_constructors;

static void *block_in_open(void *fifo) {
    close(open64(fifo, O_RDONLY));
    return NULL;
}

int main(void) {
    struct stat status;
    int allocations = next_allocations;
    umask(0);
    errno = EDOM;
    int fd = open("file", O_RDWR | O_CREAT | O_EXCL, 0641);
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 4096);
    int found = stat("file", &status) == 0 && access("file", R_OK) == 0;
    int kept = errno == EDOM;
    int refused = ioctl(fd, _IOR('K', 1, long), &status) == -1 && errno == ENOTTY;
    /* cppcheck-suppress leakReturnValNotUsed ; the call fails */
    int missing = open("missing", O_RDONLY) == -1 && errno == ENOENT;
    allocations = next_allocations - allocations;
    printf("early %d, mapped %d, found %d, mode %o\n", early_fd >= 0 && !has_searched, page != MAP_FAILED, found,
           status.st_mode & 0777);
    printf("errno kept %d, refused %d, missing %d\n", kept, refused, missing);
    printf("opens %d, mmaps %d, ioctls %d, allocations %d\n", next_opens, next_mmaps, next_ioctls, allocations);
    if (page) munmap(page, 4096);
    close(fd);

    pthread_t thread;
    void *result = NULL;
    int no_dlerror = dlerror() == NULL;
    if (mkfifo("fifo", 0600) || pthread_create(&thread, NULL, block_in_open, "fifo")) return 1;
    if (pthread_cancel(thread) || pthread_join(thread, &result)) return 1;
    printf("no dlerror %d, cancelled %d\n", no_dlerror, result == PTHREAD_CANCELED);
    return unlink("file") || unlink("fifo");
}
