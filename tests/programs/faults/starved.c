/* Marks a few times, runs short of something, and then marks many times more on each of three threads. It
 * prints "done" and exits with 42. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../check.h"
#include "marks.h"

enum { THREADS = 3, MARKS = 20000 };

static pthread_barrier_t shortage;
static atomic_int started;

static void mark(const char *name) {
    errno = EDOM;
    if (roctxMarkA) roctxMarkA(name);
    EXPECT(errno == EDOM);
}

static void *mark_many(void *unused) {
    started++;
    pthread_barrier_wait(&shortage);
    for (int i = 0; i < MARKS; i++) mark("after");
    return unused;
}

static void lower(int resource, rlim_t value) { OK(setrlimit(resource, &(struct rlimit){value, value})); }

static void in_child(void) {
    int status;
    if (!fork()) mark("child"), _exit(0);
    EXPECT(wait(&status) > 0 && status == 0);
}

static void nothing(void) {}

static void fill_disk(void) {
    static const char block[4096];
    const int file = open("filler", O_WRONLY | O_CREAT, 0600);
    while (write(file, block, sizeof block) > 0) {}
    EXPECT(errno == ENOSPC);
    in_child();
}

/* Only an administrator can set a quota, so the kernel is told to answer as it then would. */
static void use_up_quota(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwrite64, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDQUOT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter));
}

static void limit_files(void) {
    lower(RLIMIT_FSIZE, 2048);
    in_child();
}

static void take_descriptors(void) {
    while (dup(0) >= 0) {}
    EXPECT(errno == EMFILE);
    in_child();
}

/* A thread that is starting may open the file again in between, or free a descriptor afterwards. */
static void close_and_take_descriptors(void) {
    while (started < THREADS - 1) usleep(100);
    usleep(20000);
    for (int file = 3; file < 1024; file++) close(file);
    while (dup(0) >= 0) {}
    lower(RLIMIT_NOFILE, 3);
}

/* The other threads are starting, and each may have one for a moment. */
static void count_descriptors(void) {
    int most = 0;
    for (int round = 0; round < 20; round++, usleep(5000)) {
        int taken[16], count = 0;
        while (count < 16 && (taken[count] = dup(0)) >= 0) count++;
        if (count > most) most = count;
        while (count) close(taken[--count]);
    }
    printf("%d\n", most);
}

static void take_memory(void) {
    lower(RLIMIT_AS, 1);
    for (size_t bytes = 1 << 20; bytes; bytes /= 2)
        for (void *volatile block; (block = malloc(bytes));) {}
    in_child();
}

static void starve_parent(void) { OK(prlimit(getppid(), RLIMIT_AS, &(struct rlimit){1, 1}, NULL)); }

static void delete_files(void) {
    glob_t found;
    OK(glob("run/*.roctap", 0, NULL, &found));
    for (size_t i = 0; i < found.gl_pathc; i++) OK(unlink(found.gl_pathv[i]));
    globfree(&found);
}

static void delete_directory(void) {
    delete_files();
    OK(rmdir("run"));
}

static void enter_jail(void) {
    OK(chroot("jail"));
    in_child();
}

static void move_directory(void) { OK(rename("run", "moved")); }

int main(int argc, char **argv) {
    pthread_t threads[THREADS - 1];
    OK(pthread_barrier_init(&shortage, NULL, THREADS));
    for (int i = 0; i < THREADS - 1; i++) OK(pthread_create(&threads[i], NULL, mark_many, NULL));
    for (int i = 0; i < 10; i++) mark("before");
#define NAMED(name) {#name, name}
    RUN_SCENARIO(argc, argv, NAMED(nothing), NAMED(fill_disk), NAMED(use_up_quota), NAMED(limit_files),
                 NAMED(take_descriptors), NAMED(close_and_take_descriptors), NAMED(count_descriptors),
                 NAMED(take_memory), NAMED(starve_parent), NAMED(delete_files), NAMED(delete_directory),
                 NAMED(enter_jail), NAMED(move_directory));
    mark_many(NULL);
    for (int i = 0; i < THREADS - 1; i++) OK(pthread_join(threads[i], NULL));
    EXPECT(write(1, "done\n", 5) == 5);
    return 42;
}
