/* Hands the host a HIP table of empty functions, and calls one slot in a loop.
 *
 *   calls TOOL count CALLS            only makes the calls, for an instruction count
 *   calls TOOL time CALLS ROUNDS      times each round, on each of two threads alone and on both
 *   calls TOOL memory FIRST TOTAL     gives the peak resident size after FIRST and TOTAL calls
 *
 * TOOL is none, stopped, callback, four (tools with callbacks) or buffer. With none, ROCP_TOOL_LIBRARIES
 * may name a plugin.
 * The output is one JSON object. */
#define _GNU_SOURCE
#include <pthread.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)

enum { SLOT = ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc, OTHER_SLOT = ROCPROFILER_HIP_RUNTIME_API_ID_hipMallocHost };
typedef int (*malloc_fn)(void **, size_t);
static struct {
    size_t size;
    malloc_fn volatile slots[ROCPROFILER_HIP_RUNTIME_API_ID_LAST];
} table = {sizeof table, {0}};

static const char *tool;
static rocprofiler_buffer_id_t buffer;
static long calls_made, records, loop_length;

static int empty_function(void **pointer, size_t bytes) {
    (void)pointer, (void)bytes;
    return 0;
}

static void empty_callback(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)record, (void)user, (void)data;
}

static void count_records(rocprofiler_context_id_t context, rocprofiler_buffer_id_t id,
                          rocprofiler_record_header_t **headers, size_t count, void *data, uint64_t dropped) {
    (void)context, (void)id, (void)headers, (void)data, (void)dropped;
    records += (long)count;
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    rocprofiler_context_id_t context = {0};
    (void)finalize, (void)data;
    CHECK(rocprofiler_create_context(&context));
    if (!strcmp(tool, "buffer")) {
        CHECK(rocprofiler_create_buffer(context, 1 << 20, 1 << 19, ROCPROFILER_BUFFER_POLICY_LOSSLESS, count_records,
                                        NULL, &buffer));
        CHECK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, NULL,
                                                           0, buffer));
    } else {
        CHECK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API,
                                                             NULL, 0, empty_callback, NULL));
    }
    CHECK(rocprofiler_start_context(context));
    if (!strcmp(tool, "stopped")) CHECK(rocprofiler_stop_context(context));
    return 0;
}

/* One function is one tool. */
#define TOOL(name)                                                                                          \
    static rocprofiler_tool_configure_result_t *name(uint32_t version, const char *text, uint32_t priority, \
                                                     rocprofiler_client_id_t *id) {                         \
        static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, NULL, NULL};        \
        (void)version, (void)text, (void)priority, (void)id;                                                \
        return &result;                                                                                     \
    }
TOOL(first) TOOL(second) TOOL(third) TOOL(fourth)

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void make_calls(long count) {
    for (long i = 0; i < count; i++) table.slots[SLOT](NULL, (size_t)i);
    __atomic_add_fetch(&calls_made, count, __ATOMIC_RELAXED);
}

/* A recording stores a repeat of the same function in fewer bytes. This loop has none. */
static void make_mixed_calls(long count) {
    for (long i = 0; i < count; i += 2) {
        table.slots[SLOT](NULL, (size_t)i);
        table.slots[OTHER_SLOT](NULL, (size_t)i);
    }
    __atomic_add_fetch(&calls_made, count + count % 2, __ATOMIC_RELAXED);
}

static void read_clock(long count) {
    struct timespec now;
    for (long i = 0; i < count; i++) clock_gettime(CLOCK_BOOTTIME, &now);
}

/* Keeps a core as busy as a traced call does, and shares nothing. If this slows down on two
 * threads, the two processors are halves of one core, or something else is running. */
static void do_arithmetic(long count) {
    uint64_t a = 1, b = 2, c = 3, d = 4;
    for (long i = 0; i < 16 * count; i++) {
        a += 3, b ^= 5, c -= 7, d += 11;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
    }
}

static pthread_barrier_t together;
static cpu_set_t allowed;

/* Times a loop on each thread alone and then on both at once. Each thread is compared with itself
 * on its own processor, since two processors need not be equally fast. */
static void time_loop(int self, void (*loop)(long), const char *name, const char *after) {
    static double alone_ns[2], both_ns[2];
    for (int turn = 0; turn < 3; turn++) {
        pthread_barrier_wait(&together);
        if (turn != self && turn != 2) continue;
        double start = now_ns();
        loop(loop_length);
        (turn == 2 ? both_ns : alone_ns)[self] = (now_ns() - start) / (double)loop_length;
    }
    pthread_barrier_wait(&together);
    if (self == 0) {
        printf("\"%s\": {\"alone_ns\": %f, \"both_ns\": %f}%s", name, (alone_ns[0] + alone_ns[1]) / 2,
               (both_ns[0] + both_ns[1]) / 2, after);
    }
}

static void pin_to_allowed_cpu(int nth) {
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) CPU_SET(cpu, &one);
    }
    CHECK(sched_setaffinity(0, sizeof one, &one));
}

static long rounds;

static void *run_rounds(void *is_second) {
    int self = is_second != NULL;
    make_calls(loop_length); /* warms up, and starts any helper thread while it may still run anywhere */
    pin_to_allowed_cpu(self);
    for (long round = 0; round < rounds; round++) {
        if (self == 0) printf("%s{", round ? ", " : "");
        time_loop(self, read_clock, "clock", ", ");
        time_loop(self, make_calls, "call", ", ");
        time_loop(self, make_mixed_calls, "mixed", ", ");
        time_loop(self, do_arithmetic, "control", "}");
    }
    return NULL;
}

static void time_rounds(void) {
    pthread_t other;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2);
    printf("\"rounds\": [");
    CHECK(pthread_barrier_init(&together, NULL, 2) || pthread_create(&other, NULL, run_rounds, &rounds));
    run_rounds(NULL);
    pthread_join(other, NULL);
    printf("], ");
}

static long peak_kib(void) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) exit(1);
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kib);
    fclose(status);
    CHECK(kib < 0);
    return kib;
}

int main(int argc, char **argv) {
    void *tables[] = {&table};
    CHECK(argc < 4);
    tool = argv[1];
    loop_length = atol(argv[3]);
    for (size_t i = 0; i < ROCPROFILER_HIP_RUNTIME_API_ID_LAST; i++) table.slots[i] = empty_function;
    const rocprofiler_configure_func_t tools[] = {first, second, third, fourth};
    int tool_count = !strcmp(tool, "none") ? 0 : !strcmp(tool, "four") ? 4 : 1;
    for (int i = 0; i < tool_count; i++) CHECK(rocprofiler_force_configure(tools[i]));
    CHECK(rocprofiler_set_api_table("hip", 0, 0, tables, 1));

    printf("{");
    if (!strcmp(argv[2], "time") && argc == 5) {
        rounds = atol(argv[4]);
        time_rounds();
    } else {
        make_calls(loop_length);
    }
    if (!strcmp(argv[2], "memory") && argc == 5) {
        long first_kib = peak_kib();
        make_calls(atol(argv[4]) - loop_length);
        printf("\"peak_kib\": [%ld, %ld], ", first_kib, peak_kib());
    }
    if (buffer.handle) CHECK(rocprofiler_flush_buffer(buffer));
    int is_wrapped = table.slots[SLOT] != empty_function;
    printf("\"calls\": %ld, \"records\": %ld, \"is_wrapped\": %s}\n", calls_made, records, is_wrapped ? "true" : "false");
    return 0;
}
