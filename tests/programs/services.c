/* Checks contexts, callbacks and buffers through the public ABI, on a stand-in HIP table. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#define CALL(name, bytes) table.slots[HIP_ID(name)](NULL, bytes)
#define STATUS(name) ROCPROFILER_STATUS_ERROR_##name
enum { CALLBACKS = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, BUFFERED = ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API };
enum { THREADS = 4, CALLS = 50000 };

static hip_table table;
static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static void (*set_up)(void), (*in_runtime)(size_t), (*at_finalize)(void);
static void (*on_record)(rocprofiler_callback_tracing_record_t, rocprofiler_user_data_t *);
static atomic_long enters, exits;
static long records, dropped;

static int runtime_function(void **pointer, size_t bytes) {
    (void)pointer;
    if (in_runtime) in_runtime(bytes);
    return 0;
}

static void on_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    EXPECT(data == &table && record.context_id.handle == context.handle && record.thread_id == (uint64_t)gettid());
    *(record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER ? &enters : &exits) += 1;
    if (on_record) on_record(record, user);
}

static void on_buffer(rocprofiler_context_id_t from, rocprofiler_buffer_id_t id, rocprofiler_record_header_t **headers,
                      size_t count, void *data, uint64_t drops) {
    static struct { uint64_t thread, correlation, end; } last[THREADS + 2];
    EXPECT(from.handle == context.handle && id.handle == buffer.handle && data == &table);
    EXPECT(rocprofiler_flush_buffer(id) == STATUS(BUFFER_BUSY));
    for (size_t i = 0; i < count; i++) {
        const rocprofiler_buffer_tracing_hip_api_record_t *record = headers[i]->payload;
        EXPECT(headers[i]->category == ROCPROFILER_BUFFER_CATEGORY_TRACING && headers[i]->kind == BUFFERED);
        EXPECT(record->size == sizeof *record && record->operation == HIP_ID(hipMalloc));
        int at = 0;
        while (last[at].thread && last[at].thread != record->thread_id) at++;
        /* Each thread's records come in order. */
        EXPECT(record->correlation_id.internal > last[at].correlation);
        EXPECT(last[at].end <= record->start_timestamp && record->start_timestamp <= record->end_timestamp);
        last[at].thread = record->thread_id;
        last[at].correlation = record->correlation_id.internal;
        last[at].end = record->end_timestamp;
    }
    records += (long)count;
    dropped = (long)drops;
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)finalize, (void)data;
    OK(rocprofiler_create_context(&context));
    set_up();
    OK(rocprofiler_start_context(context));
    return 0;
}

static void finalize(void *data) {
    (void)data;
    if (at_finalize) at_finalize();
}

static TOOL(configure, initialize, finalize)

static void start(void (*how)(void)) {
    set_up = how;
    OK(rocprofiler_force_configure(configure));
    OK(register_hip_table(&table, runtime_function));
}

static int subscribe(int kind, const int32_t *operations, size_t count) {
    return rocprofiler_configure_callback_tracing_service(context, kind, operations, count, on_call, &table);
}

static void with_callbacks(void) { OK(subscribe(CALLBACKS, NULL, 0)); }

static void with_buffer(rocprofiler_buffer_policy_t policy, size_t watermark) {
    rocprofiler_callback_thread_t thread;
    OK(rocprofiler_create_buffer(context, 4096, watermark, policy, on_buffer, &table, &buffer));
    OK(rocprofiler_create_callback_thread(&thread) || rocprofiler_assign_callback_thread(buffer, thread));
    OK(rocprofiler_configure_buffer_tracing_service(context, (int)BUFFERED, NULL, 0, buffer));
}

static void with_lossless_buffer(void) { with_buffer(ROCPROFILER_BUFFER_POLICY_LOSSLESS, 2048); }
static void with_unwatched_buffer(void) { with_buffer(ROCPROFILER_BUFFER_POLICY_DISCARD, SIZE_MAX); }
static void print_records(void) { printf("%ld records, %ld dropped\n", records, dropped); }
static void print_calls(void) { printf("%ld enters, %ld exits\n", enters, exits); }

static void make_calls(long count) {
    for (long i = 0; i < count; i++) CALL(hipMalloc, 0);
}

static void *make_many_calls(void *unused) {
    make_calls(CALLS);
    return unused;
}

static void on_threads(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, make_many_calls, NULL));
    for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
}

static void lossless(void) {
    start(with_lossless_buffer);
    on_threads();
    OK(rocprofiler_flush_buffer(buffer));
    print_records();
    make_calls(3);
    at_finalize = print_records;
}

/* Another thread's turn to run must not depend on the loader's lock, which is held here. */
static void call_many_times(void) {
    start(with_lossless_buffer);
    make_calls(1000);
    OK(rocprofiler_flush_buffer(buffer));
    print_records();
}

/* The constructor of the library named by LIBRARY calls this. */
void roctxMarkA(const char *message) {
    static int has_run;
    (void)message;
    if (!has_run++) call_many_times();
}

static void in_constructor(void) { EXPECT(dlopen(getenv("LIBRARY"), RTLD_NOW)); }

static void discard(void) {
    start(with_unwatched_buffer);
    make_calls(100);
    OK(rocprofiler_destroy_buffer(buffer));
    EXPECT(rocprofiler_flush_buffer(buffer) == STATUS(BUFFER_NOT_FOUND));
    print_records();
}

static void forked(void) {
    int status;
    start(with_unwatched_buffer);
    make_calls(5);
    at_finalize = print_records;
    pid_t child = fork();
    if (child) EXPECT(waitpid(child, &status, 0) == child && status == 0);
    else make_calls(2);
}

static void nest(size_t depth) {
    if (depth) CALL(hipMallocHost, depth - 1);
}

static void print_ids(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user) {
    printf("%s %lu in %lu, user data %lu\n", record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER ? "enter" : "exit",
           record.correlation_id.internal, record.correlation_id.ancestor, user->value);
    user->value = 10 * record.correlation_id.internal;
    CALL(hipMalloc, 0); /* a tool's own call, which is not traced */
}

static void nested(void) {
    start(with_callbacks);
    in_runtime = nest, on_record = print_ids;
    CALL(hipMalloc, 1);
    CALL(hipMalloc, 0);
}

static void note_id(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user) {
    static atomic_char seen[1 << 20];
    (void)user;
    EXPECT(record.correlation_id.internal - 1 < sizeof seen - 1);
    EXPECT(seen[record.correlation_id.internal]++ == (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT));
}

static void unique_ids(void) {
    start(with_callbacks);
    on_record = note_id;
    on_threads();
    on_threads();
    print_calls();
}

static void toggle(size_t turn_on) { OK(turn_on ? rocprofiler_start_context(context) : rocprofiler_stop_context(context)); }

static void toggled(void) {
    int is_active = 9;
    start(with_callbacks);
    in_runtime = toggle;
    CALL(hipMalloc, 0); /* stops the context, and is still reported in full */
    print_calls();
    EXPECT(!rocprofiler_context_is_active(context, &is_active) && is_active == 0);
    CALL(hipMalloc, 0);
    CALL(hipMalloc, 1); /* starts it, and is not reported at all */
    print_calls();
    CALL(hipMalloc, 1);
    print_calls();
}

static void with_filter(void) {
    const int32_t wanted[] = {HIP_ID(hipFree)}, unknown[] = {HIP_ID(LAST)};
    EXPECT(subscribe(CALLBACKS, unknown, 1) == STATUS(OPERATION_NOT_FOUND));
    EXPECT(subscribe(ROCPROFILER_CALLBACK_TRACING_LAST, NULL, 0) == STATUS(KIND_NOT_FOUND));
    OK(subscribe(CALLBACKS, wanted, 1));
    EXPECT(subscribe(CALLBACKS, NULL, 0) == STATUS(SERVICE_ALREADY_CONFIGURED));
}

static void filtered(void) {
    const char *name;
    uint64_t length;
    void *tables[] = {&table};
    start(with_filter);
    EXPECT(table.slots[HIP_ID(hipMalloc)] == runtime_function);
    CALL(hipMalloc, 0), CALL(hipFree, 0);
    print_calls();
    EXPECT(rocprofiler_create_context(&context) == STATUS(CONFIGURATION_LOCKED));
    EXPECT(rocprofiler_create_context(NULL) == STATUS(INVALID_ARGUMENT));
    EXPECT(rocprofiler_start_context((rocprofiler_context_id_t){77}) == STATUS(CONTEXT_NOT_FOUND));
    EXPECT(rocprofiler_set_api_table("cuda", 0, 0, tables, 1) == STATUS(INVALID_ARGUMENT));
    EXPECT(rocprofiler_set_api_table("hip", 0, 0, NULL, 1) == STATUS(INVALID_ARGUMENT));
    OK(rocprofiler_query_callback_tracing_kind_operation_name((int)CALLBACKS, HIP_ID(hipFree), &name, &length));
    printf("%s %lu; %s\n", name, length, rocprofiler_get_status_string(STATUS(BUFFER_BUSY)));
}

static int wrapped_slots(void) {
    int count = 0;
    for (int id = 0; id < HIP_ID(LAST); id++) count += table.slots[id] != runtime_function;
    return count;
}

static void table_sizes(void) {
    static struct { hip_table known; hip_function newer; } longer = {{sizeof longer, {0}}, runtime_function};
    static hip_table more[3];
    void *tables[] = {&table};
    table.size = 8 + 8 * 100;
    start(with_callbacks);
    OK(rocprofiler_set_api_table("hip", 0, 0, tables, 1));
    OK(register_hip_table(&longer.known, runtime_function));
    EXPECT(longer.newer == runtime_function);
    printf("%d wrapped\n", wrapped_slots());
    table.slots[99](NULL, 0), table.slots[100](NULL, 0), longer.known.slots[HIP_ID(LAST) - 1](NULL, 0);
    print_calls();
    for (int i = 0; i < 3; i++) printf("status %d\n", register_hip_table(&more[i], runtime_function));
}

static void end_thread(size_t unused) { (void)unused, pthread_exit(NULL); }

static void unwound(void) {
    start(with_callbacks);
    in_runtime = end_thread;
    on_threads();
    print_calls();
}

static atomic_int is_finalized;
static void mark_finalized(void) {
    is_finalized = 1;
    usleep(20000);
    puts("finalized");
}

static void linger(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user) {
    (void)record, (void)user;
    usleep(100);
    EXPECT(!is_finalized);
}

static void exit_while_busy(void) {
    pthread_t thread;
    start(with_callbacks);
    on_record = linger, at_finalize = mark_finalized;
    for (int i = 0; i < THREADS; i++) OK(pthread_create(&thread, NULL, make_many_calls, NULL));
    while (exits < 100) usleep(100);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"lossless", lossless}, {"discard", discard}, {"forked", forked}, {"nested", nested},
                 {"unique_ids", unique_ids}, {"toggled", toggled}, {"filtered", filtered},
                 {"table_sizes", table_sizes}, {"unwound", unwound}, {"exit_while_busy", exit_while_busy},
                 {"in_constructor", in_constructor});
    return 0;
}
