/* A program instrumented for timemory. Each scenario prints the answers that it gets. */
#include <errno.h>
#include <pthread.h>
#include <roctap/timemory.h>

#include "check.h"
#include "count_allocations.h"

static void print(const char *what, bool answer) { dprintf(1, "%s %d\n", what, answer); }

static void repeat(const char *name, int count) {
    for (int call = 0; call < count; call++) timemory_push_trace(name), timemory_pop_trace(name);
}

static void in_thread(void *(*body)(void *)) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, NULL) || pthread_join(thread, NULL));
}

static void overlap(void) {
    print("before", timemory_trace_is_initialized());
    timemory_push_trace("A");
    print("after", timemory_trace_is_initialized());
    timemory_push_trace("B");
    usleep(20000);
    timemory_pop_trace("A");
    timemory_pop_trace("never pushed");
    usleep(30000);
    timemory_pop_trace("B");
    timemory_push_trace("R"), timemory_push_trace("R"), timemory_pop_trace("R");
    repeat("in the outer R", 1);
    timemory_pop_trace("R");
}

static void *register_ids(void *unused) {
    uint64_t ids[] = {0, UINT64_MAX, 1};
    const char *names[] = {"work", "other", "too late"};
    timemory_add_hash_ids(3, ids, names);
    return unused;
}

static void *use_ids(void *unused) {
    timemory_push_trace_hash(1), timemory_pop_trace_hash(0);
    timemory_copy_hash_ids();
    timemory_push_trace_hash(UINT64_MAX), timemory_pop_trace_hash(UINT64_MAX);
    return unused;
}

static void aliases(void) {
    char name[] = "work";
    timemory_push_trace_hash(1), timemory_pop_trace_hash(1);
    timemory_add_hash_id(1, name);
    name[0] = '!';
    in_thread(register_ids);
    in_thread(use_ids);
    timemory_push_trace("work"), timemory_pop_trace_hash(1);
    timemory_push_trace_hash(0), timemory_push_trace_hash(99), timemory_pop_trace("work");
}

static void variables(void) {
    timemory_trace_init("", true, "");
    errno = EDOM;
    timemory_trace_set_env("TIMEMORY_THROTTLE_COUNT", "100");
    timemory_trace_set_env("TIMEMORY_THROTTLE_COUNT", "5");
    timemory_trace_set_env("TIMEMORY_THROTTLE_VALUE", "1000000000");
    timemory_trace_set_env("not=valid", "1"), timemory_trace_set_env(NULL, "1"), timemory_trace_set_env("A", NULL);
    EXPECT(errno == EDOM);
    dprintf(1, "count %s\n", getenv("TIMEMORY_THROTTLE_COUNT"));
}

static void hot(void) {
    repeat("hot", 99);
    print("after 99", timemory_is_throttled("hot"));
    repeat("hot", 901);
    print("after 1000", timemory_is_throttled("hot"));
    timemory_reset_throttle("hot");
    print("reset", timemory_is_throttled("hot"));
    for (int call = 0; call < 1000; call++) timemory_push_region("region"), timemory_pop_region("region");
}

static void hot_after_set_env(void) { variables(), hot(); }

static void *push_and_count(void *unused) {
    long before = allocations;
    timemory_add_hash_id(1, "by id");
    for (int call = 0; call < 20000; call++) timemory_push_trace_hash(1), repeat("by name", 1), timemory_pop_trace_hash(1);
    dprintf(1, "allocations %ld\n", allocations - before);
    return unused;
}

static void no_malloc(void) { push_and_count(NULL), in_thread(push_and_count); }

/* What timemory's instrumenter adds around main, with MPI_Finalize called in between. */
static void instrumented(void) {
    timemory_trace_set_mpi(true, false);
    timemory_trace_init("wall_clock,peak_rss", false, "solver");
    timemory_trace_init(NULL, true, NULL);
    timemory_push_region("main");
    repeat("MPI_Finalize", 1);
    timemory_trace_finalize();
    repeat("afterwards", 2);
    timemory_pop_region("main");
    timemory_trace_finalize();
    repeat("ignored", 1);
}

static void labelled(void) {
    timemory_trace_init("", false, getenv("LABEL"));
    repeat("work", 1);
}

/* The new image is idle for much longer than the old one before it has anything to record. */
static void execing(void) {
    timemory_push_trace("replace");
    usleep(10000);
    execl("/proc/self/exe", "timemory", "idle_at_first", (char *)NULL);
}

static void idle_at_first(void) { sleep(2), repeat("work", 1); }

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"overlap", overlap}, {"aliases", aliases}, {"variables", variables}, {"hot", hot},
                 {"hot_after_set_env", hot_after_set_env}, {"no_malloc", no_malloc}, {"instrumented", instrumented},
                 {"labelled", labelled}, {"execing", execing}, {"idle_at_first", idle_at_first});
}
