/* Hands the host a HIP table of empty functions, and calls one slot in a loop.
 *
 *   calls TOOL count CALLS            only makes the calls, for an instruction count
 *   calls TOOL time CALLS ROUNDS      times each round, on each of two threads alone and on both
 *   calls TOOL tail CALLS             times each call
 *   calls TOOL memory FIRST TOTAL     gives the peak resident size after FIRST and TOTAL calls
 *
 * TOOL is none, stopped, callback, four (tools with callbacks) or buffer. With none, ROCP_TOOL_LIBRARIES
 * may name a plugin. Built with LTTNG, each function has a tracepoint at its entry and its exit.
 * The output is one JSON object. */
#define _GNU_SOURCE
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <string.h>

#include "../quick_clock.h"
#include "../tail.h"
#include "rounds.h"

enum { SLOT = ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc, OTHER_SLOT = ROCPROFILER_HIP_RUNTIME_API_ID_hipMallocHost };
typedef int (*malloc_fn)(void **, size_t);
static struct {
    size_t size;
    malloc_fn volatile slots[ROCPROFILER_HIP_RUNTIME_API_ID_LAST];
} table = {sizeof table, {0}};

static const char *tool;
static rocprofiler_buffer_id_t buffer;
static long calls_made, callbacks, records;
static __thread long own_callbacks;
static int is_counted_outside;

#ifdef LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints.h"
#else
#define lttng_ust_tracepoint(...)
#endif

static int empty_function(void **pointer, size_t bytes) {
    (void)pointer, (void)bytes;
    lttng_ust_tracepoint(calls, enter, SLOT);
    lttng_ust_tracepoint(calls, leave);
    return 0;
}

static void empty_callback(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)record, (void)user, (void)data;
}

/* Stands in for the empty one where callgrind is not there to count it. */
static void counting_callback(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)record, (void)user, (void)data;
    own_callbacks++;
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
        /* Valgrind runs one thread at a time, so a wait for room would be counted. */
        size_t bytes = is_counted_outside ? 1 << 28 : 1 << 20;
        CHECK(rocprofiler_create_buffer(context, bytes, bytes / 2, ROCPROFILER_BUFFER_POLICY_LOSSLESS, count_records,
                                        NULL, &buffer));
        CHECK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, NULL,
                                                           0, buffer));
    } else {
        CHECK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API,
                                                             NULL, 0, is_counted_outside ? empty_callback : counting_callback,
                                                             NULL));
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

static void add_up(long calls) {
    __atomic_add_fetch(&calls_made, calls, __ATOMIC_RELAXED);
    __atomic_add_fetch(&callbacks, own_callbacks, __ATOMIC_RELAXED);
    own_callbacks = 0;
}

static void make_calls(long count) {
    for (long i = 0; i < count; i++) table.slots[SLOT](NULL, (size_t)i);
    add_up(count);
}

/* A recording stores a repeat of the same function in fewer bytes. This loop has none. */
static void make_mixed_calls(long count) {
    for (long i = 0; i < count; i += 2) {
        table.slots[SLOT](NULL, (size_t)i);
        table.slots[OTHER_SLOT](NULL, (size_t)i);
    }
    add_up(count + count % 2);
}

/* The first call opens the file, and belongs to the start-up. */
static void time_each_call(long count) {
    static struct tail tail;
    make_calls(1);
    tail_begin(&tail);
    for (long i = 0; i < count; i++) {
        table.slots[i % 2 ? SLOT : OTHER_SLOT](NULL, (size_t)i);
        tail_count(&tail);
    }
    add_up(count);
    printf("\"tail\": ");
    tail_print(&tail);
    printf(", ");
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
    is_counted_outside = !strcmp(argv[2], "count");
    loop_length = atol(argv[3]);
    for (size_t i = 0; i < ROCPROFILER_HIP_RUNTIME_API_ID_LAST; i++) table.slots[i] = empty_function;
    const rocprofiler_configure_func_t tools[] = {first, second, third, fourth};
    int tool_count = !strcmp(tool, "none") ? 0 : !strcmp(tool, "four") ? 4 : 1;
    for (int i = 0; i < tool_count; i++) CHECK(rocprofiler_force_configure(tools[i]));
    CHECK(rocprofiler_set_api_table("hip", 0, 0, tables, 1));

    printf("{");
    if (!strcmp(argv[2], "time") && argc == 5) {
        time_rounds(atol(argv[4]));
    } else if (!strcmp(argv[2], "tail")) {
        time_each_call(loop_length);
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
    printf("\"calls\": %ld, \"callbacks\": %ld, \"records\": %ld, \"is_wrapped\": %s}\n", calls_made, callbacks, records,
           is_wrapped ? "true" : "false");
    return 0;
}
