/* Programs that make, replace and end processes, or change what theirs may do. */
#include "sampled.h"
#include <sched.h>
#include <spawn.h>

static char **arguments;

BURNER(before)
BURNER(in_parent)
BURNER(in_child)
BURNER(in_childs_thread)
BURNER(after)

static void *childs_thread(void *unused) {
    in_childs_thread(100);
    return unused;
}

static void forking(void) {
    before(100);
    pid_t child = fork();
    if (!child) {
        in_child(200);
        join(start(childs_thread, NULL));
        sleep_ms(200);
        exit(0);
    }
    in_parent(200);
    reap(child);
}

/* A signal that was pending at the exec would end the new image, which has no handler yet. */
static void replacing_itself(void) {
    char left[24];
    long count = atol(arguments[2]);
    if (!count) {
        after(100);
        return;
    }
    COUNT_TO(count % 17 * 100000UL);
    snprintf(left, sizeof left, "%ld", count - 1);
    OK(execl(arguments[0], arguments[0], arguments[1], left, NULL));
}

static void failing_to_exec(void) {
    for (int i = 0; i < 100; i++) EXPECT(execl("/no/such/file", "file", NULL) == -1 && errno == ENOENT);
    after(100);
}

static void spawned(void) { in_child(50); }

static void spawning(void) {
    char *command[] = {arguments[0], "spawned", NULL}, *no_variables[] = {NULL};
    char *bare[] = {"sh", "-c", "exit 0", NULL};
    pid_t child;
    for (int i = 0; i < 10; i++) {
        burn(2);
        EXPECT(system("exit 7") == 7 << 8);
        OK(posix_spawn(&child, "/bin/sh", NULL, NULL, bare, no_variables));
        reap(child);
    }
    OK(posix_spawn(&child, command[0], NULL, NULL, command, environ));
    reap(child);
    /* Nothing of the sampler's is a child to wait for. */
    EXPECT(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
    after(100);
}

/* Linux refuses this to a process with a second thread. */
static void unsharing(void) {
    before(50);
    say("error", unshare(CLONE_NEWUSER) ? errno : 0);
    after(100);
    sleep_ms(200);
}

static void closing_descriptors(void) {
    before(50);
    closefrom(3);
    for (int expected = 3; expected < 40; expected++)
        // cppcheck-suppress leakReturnValNotUsed
        EXPECT(open("own", O_CREAT | O_RDWR | O_APPEND, 0600) == expected);
    after(100);
    join(start(childs_thread, NULL));
    sleep_ms(200);
    for (int own = 3; own < 40; own++) EXPECT(lseek(own, 0, SEEK_END) == 0);
}

/* The reader sees the end only when every copy of the descriptor is closed. */
static void closing_its_input(void) {
    char byte;
    EXPECT(read(0, &byte, 1) == 1);
    close(0);
    puts("closed");
    pause();
}

static void killed(void) {
    before(300);
    sleep_ms(300);
    raise(SIGKILL);
}

/* Many threads at once need more of the recording than can have been reserved. */
static pthread_barrier_t everyone;

static void *crowding(void *unused) {
    pthread_barrier_wait(&everyone);
    burn(10);
    pthread_barrier_wait(&everyone);
    return unused;
}

static void filling_the_disk(void) {
    static char block[4096];
    pthread_t threads[40];
    before(100);
    int filler = open("filler", O_CREAT | O_WRONLY, 0600);
    while (write(filler, block, sizeof block) > 0) {}
    EXPECT(errno == ENOSPC);
    OK(pthread_barrier_init(&everyone, NULL, 40));
    for (int i = 0; i < 40; i++) threads[i] = start(crowding, NULL);
    for (int i = 0; i < 40; i++) join(threads[i]);
    pid_t child = fork();
    if (!child) burn(50), _exit(0);
    reap(child);
    after(50);
}

int main(int argc, char **argv) {
    arguments = argv;
    RUN_SCENARIO(argc, argv, CASE(forking), CASE(replacing_itself), CASE(failing_to_exec), CASE(spawned),
                 CASE(spawning), CASE(unsharing), CASE(closing_descriptors), CASE(closing_its_input),
                 CASE(killed), CASE(filling_the_disk));
    return 0;
}
