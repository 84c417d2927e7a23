/* Checks ROCTx ranges, control and naming, on stand-in tables with the published layouts. */
#define _GNU_SOURCE
#include "count_allocations.h"
#include "one_tool.h"

#include <errno.h>

static int succeed(void) { return 0; }
static atomic_ulong next_id = 1;
static uint64_t start_range(void) { return next_id++; }

static struct {
    size_t size;
    void (*volatile mark)(const char *);
    int (*volatile push)(const char *), (*volatile pop)(void);
    uint64_t (*volatile start)(const char *);
    void (*volatile stop)(uint64_t);
    int (*volatile thread_id)(uint64_t *);
} core;
static struct { size_t size; int (*volatile pause)(uint64_t), (*volatile resume)(uint64_t); } control;
static struct {
    size_t size;
    int (*volatile thread)(const char *), (*volatile agent)(const char *, const void *);
    int (*volatile device)(const char *, int), (*volatile stream)(const char *, const void *);
} naming;

static void fill(void *words, size_t bytes) {
    ((size_t *)words)[0] = bytes;
    for (size_t at = 1; at < bytes / 8; at++) ((size_t *)words)[at] = (size_t)succeed;
}

static void start_markers(void (*how)(void)) {
    void *tables[] = {&core, &control, &naming};
    fill(&core, sizeof core), fill(&control, sizeof control), fill(&naming, sizeof naming);
    core.start = (__typeof__(core.start))(size_t)start_range;
    start(how);
    OK(rocprofiler_set_api_table("roctx", 0, 0, tables, 3));
}

static const char *name_of(rocprofiler_callback_tracing_record_t record) {
    const char *name;
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    return name;
}

static const char *message_of(rocprofiler_callback_tracing_record_t record) {
    return ((const rocprofiler_callback_tracing_marker_api_data_t *)record.payload)->args.roctxMarkA.message;
}

static void print_range(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const char *message = message_of(record);
    (void)data;
    EXPECT(user->value == (IS_ENTER(record) ? 0 : record.correlation_id.internal) && record.thread_id == (uint64_t)getpid());
    user->value = record.correlation_id.internal;
    printf("%s %s %lu in %lu: %.8s (%zu)\n", IS_ENTER(record) ? "enter" : "exit", name_of(record), user->value,
           record.correlation_id.ancestor, message ? message : "null", message ? strlen(message) : 0);
}

static void print_entry(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    if (IS_ENTER(record)) printf("%s %lu in %lu\n", name_of(record), record.correlation_id.internal, record.correlation_id.ancestor);
}

static void with_ranges(void) { call_back_kind(CALLBACKS(MARKER_CORE_RANGE_API), print_range); }
static void with_ranges_and_calls(void) { with_ranges(), call_back_kind(CALLBACKS(HIP_RUNTIME_API), print_entry); }

static void *stop_first(void *unused) {
    core.stop(1);
    return unused;
}

static void ranges(void) {
    char message[2000] = "outer";
    start_markers(with_ranges_and_calls);
    core.push(message);
    memset(message, 'x', sizeof message - 1);
    uint64_t first = core.start("first"), second = core.start(message);
    core.push(NULL);
    core.mark("mark");
    core.pop();
    make_calls(1);
    core.pop();
    make_calls(1);
    core.pop(), core.stop(77); /* neither is open */
    on_threads(1, stop_first);
    core.stop(second), core.stop(first);
}

static void toggled(void) {
    start_markers(with_ranges);
    core.push("seen");
    OK(rocprofiler_stop_context(context));
    core.push("unseen");
    OK(rocprofiler_start_context(context));
    core.pop();
    puts("popped unseen");
    OK(rocprofiler_stop_context(context));
    core.pop();
}

static void print_record(uint32_t kind, const void *payload) {
    const rocprofiler_buffer_tracing_marker_api_record_t *record = payload;
    if (kind == BUFFERED(CORRELATION_ID_RETIREMENT)) {
        const rocprofiler_buffer_tracing_correlation_id_retirement_record_t *retirement = payload;
        printf("retired %lu\n", retirement->internal_correlation_id);
    } else {
        printf("operation %d, id %lu, %s\n", record->operation, record->correlation_id.internal,
               record->end_timestamp - record->start_timestamp >= 2000000 ? "spans the sleep" : "short");
    }
}

static void with_range_records(void) {
    const int32_t wanted[] = {1, 2};
    rocprofiler_buffer_id_t buffer = new_buffer(4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS);
    OK(rocprofiler_configure_buffer_tracing_service(context, BUFFERED(MARKER_CORE_RANGE_API), wanted, 2, buffer));
    buffer_kind(buffer, BUFFERED(CORRELATION_ID_RETIREMENT));
}

static void buffered(void) {
    on_buffered = print_record;
    start_markers(with_range_records);
    core.push("a");
    uint64_t id = core.start("b");
    core.mark("filtered out");
    usleep(2100);
    core.pop(), core.stop(id);
}

static atomic_long enters, exits;

static void match_range(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    uint64_t number = strtoul(message_of(record), NULL, 10);
    (void)data;
    if (IS_ENTER(record)) user->value = number;
    EXPECT(user->value == number);
    ++*(IS_ENTER(record) ? &enters : &exits);
}

static void with_matching(void) { call_back_kind(CALLBACKS(MARKER_CORE_RANGE_API), match_range); }

/* Each thread stops whichever range last took the place where it puts its own. */
static void *swap_ranges(void *number) {
    static atomic_ulong open[3000];
    unsigned seed = (unsigned)(long)number;
    for (int i = 0; i < 30000; i++) {
        char message[16];
        snprintf(message, sizeof message, "%d", rand_r(&seed));
        core.stop(atomic_exchange(&open[rand_r(&seed) % 3000], core.start(message)));
    }
    for (int i = 0; i < 3000; i++) core.stop(atomic_exchange(&open[i], 0));
    return NULL;
}

static void many(void) {
    start_markers(with_matching);
    on_threads(THREADS, swap_ranges);
    printf("%ld enters, %ld exits\n", enters, exits);
}

static void tag(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)data;
    OK(IS_ENTER(record) ? rocprofiler_push_external_correlation_id(context, record.thread_id, *user)
                        : rocprofiler_pop_external_correlation_id(context, record.thread_id, NULL));
}

static void with_everything(void) {
    rocprofiler_buffer_id_t buffer = new_buffer(1 << 16, 1 << 15, ROCPROFILER_BUFFER_POLICY_LOSSLESS);
    call_back_kind(CALLBACKS(MARKER_CORE_RANGE_API), tag);
    call_back_kind(CALLBACKS(HIP_STREAM), tag);
    buffer_kind(buffer, BUFFERED(MARKER_CORE_RANGE_API));
    buffer_kind(buffer, BUFFERED(HIP_RUNTIME_API_EXT));
    buffer_kind(buffer, BUFFERED(CORRELATION_ID_RETIREMENT));
}

static void print_records(void) { printf("%ld records\n", records); }

static void steady(void) {
    at_finalize = print_records;
    start_markers(with_everything);
    for (int round = 0; round < 21000; round++) {
        if (round == 5000) EXPECT(allocations), allocations = 0;
        errno = EDOM;
        core.push("step");
        uint64_t id = core.start("phase");
        CALL(hipEventRecord, (size_t)&table);
        core.stop(id), core.pop();
        EXPECT(errno == EDOM);
    }
    printf("%ld allocations\n", allocations);
}

static rocprofiler_context_id_t paused;

/* What AMD's tools do: a second context, always started, stops and starts the first. */
static void on_control(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_marker_api_data_t *call = record.payload;
    (void)user, (void)data;
    if (!IS_ENTER(record)) return;
    printf("%s %lu\n", name_of(record), call->args.roctxProfilerPause.tid);
    int is_pause = record.operation == ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerPause;
    OK(is_pause ? rocprofiler_stop_context(paused) : rocprofiler_start_context(paused));
}

static void on_naming(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_marker_api_data_t *call = record.payload;
    int is_device = record.operation == ROCPROFILER_MARKER_NAME_API_ID_roctxNameHipDevice;
    (void)user, (void)data;
    if (IS_ENTER(record)) printf("%s %s %d\n", name_of(record), message_of(record), is_device ? call->args.roctxNameHipDevice.device_id : -1);
}

static void with_control(void) {
    call_back_kind(CALLBACKS(HIP_RUNTIME_API), print_entry);
    OK(rocprofiler_start_context(paused = context));
    context.handle = 0;
    OK(rocprofiler_create_context(&context));
    call_back_kind(CALLBACKS(MARKER_CONTROL_API), on_control);
    call_back_kind(CALLBACKS(MARKER_NAME_API), on_naming);
}

static void controlled(void) {
    start_markers(with_control);
    control.pause(0);
    CALL(hipFree, 0);
    control.resume(42);
    CALL(hipMalloc, 0);
    naming.thread("main"), naming.agent("gpu", &table), naming.device("second", 1), naming.stream("copies", NULL);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"ranges", ranges}, {"toggled", toggled}, {"buffered", buffered}, {"many", many},
                 {"steady", steady}, {"controlled", controlled});
    return 0;
}
