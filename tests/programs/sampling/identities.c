/* Programs that set their user and groups, which glibc repeats on every thread. */
#include "sampled.h"
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#define REFUSED(call) (errno = 0, EXPECT((call) == -1 && errno == EDOM))

/* Gives this thread other rights than the rest, as setpriv does, but needs no privilege. */
static void refuse(unsigned call) {
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EDOM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {4, steps};
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

/* A thread inherits the filters, so each call needs a process in which the sampler's has none. */
#define IN_CHILD(number, call)                                 \
    do {                                                       \
        pid_t child = fork();                                  \
        if (!child) refuse(number), REFUSED(call), _exit(0);   \
        reap(child);                                           \
    } while (0)

static void differing(void) {
    const uid_t user = getuid();
    const gid_t group = getgid();
    IN_CHILD(SYS_setuid, setuid(user));
    IN_CHILD(SYS_setgid, setgid(group));
    IN_CHILD(SYS_setresuid, seteuid(user));
    IN_CHILD(SYS_setresgid, setegid(group));
    IN_CHILD(SYS_setreuid, setreuid(user, user));
    IN_CHILD(SYS_setregid, setregid(group, group));
    IN_CHILD(SYS_setresuid, setresuid(user, user, user));
    IN_CHILD(SYS_setresgid, setresgid(group, group, group));
    IN_CHILD(SYS_setgroups, setgroups(1, &group));
    IN_CHILD(SYS_setgroups, initgroups("root", group));
    refuse(SYS_setuid);
    REFUSED(setuid(user));
    sleep_ms(200);
}

static void *switching(void *unused) {
    for (int i = 0; i < 50; i++) OK(seteuid(geteuid()));
    return unused;
}

static void overlapping(void) {
    pthread_t threads[4];
    // cppcheck-suppress vforkCalled
    pid_t child = vfork();
    if (!child) _exit(setgid(getgid()));
    reap(child);
    for (int i = 0; i < 4; i++) threads[i] = start(switching, NULL);
    for (int i = 0; i < 4; i++) join(threads[i]);
    sleep_ms(200);
    say("threads", count_entries("/proc/self/task"));
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(differing), CASE(overlapping));
    return 0;
}
