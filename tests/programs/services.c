/* Checks contexts and callbacks through the public ABI. */
#define _GNU_SOURCE
#include "one_tool.h"

enum { HIP_CALLBACKS = CALLBACKS(HIP_RUNTIME_API), CALLS = 50000 };

static void (*on_record)(rocprofiler_callback_tracing_record_t, rocprofiler_user_data_t *);
static atomic_long enters, exits;
static int is_crowded;

static void on_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    EXPECT(data == &table && (is_crowded || record.context_id.handle == context.handle));
    EXPECT(record.thread_id == (uint64_t)gettid());
    *(record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER ? &enters : &exits) += 1;
    if (on_record) on_record(record, user);
}

static int subscribe(int kind, const int32_t *operations, size_t count) {
    return rocprofiler_configure_callback_tracing_service(context, kind, operations, count, on_call, &table);
}

static void with_callbacks(void) { OK(subscribe(HIP_CALLBACKS, NULL, 0)); }

static void print_calls(void) { printf("%ld enters, %ld exits\n", enters, exits); }

static void *make_many_calls(void *unused) {
    make_calls(CALLS);
    return unused;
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
    on_threads(THREADS, make_many_calls);
    on_threads(THREADS, make_many_calls);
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

static _Thread_local unsigned seed;

static void toggle_at_random(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user) {
    EXPECT(user->value == (IS_ENTER(record) ? 0 : record.correlation_id.internal));
    user->value = record.correlation_id.internal;
    if (rand_r(&seed) % 100 == 0) toggle((size_t)rand_r(&seed) % 2);
}

static void *call_and_toggle(void *number) {
    seed = (unsigned)(long)number;
    for (int burst = 0; burst < 300; burst++) toggle(1), make_calls(100);
    return NULL;
}

static void toggled_in_callbacks(void) {
    start(with_callbacks);
    on_record = toggle_at_random;
    on_threads(THREADS, call_and_toggle);
    EXPECT(0 < enters && enters < THREADS * 300 * 100);
    printf("%ld unpaired\n", enters - exits);
}

static void with_nothing(void) {}
static TOOL(configure_late, initialize, NULL)

static void join(size_t is_due) {
    set_up = with_callbacks;
    if (is_due) OK(rocprofiler_force_configure(configure_late));
}

static void join_from_callback(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    join(IS_ENTER(record));
}

static void with_joining_callback(void) { call_back_kind(CALLBACKS(HIP_RUNTIME_API), join_from_callback); }

/* The call in which it joins is not reported to it, and the next is. */
static void joined(void (*how)(void)) {
    start(how);
    CALL(hipMalloc, 1);
    print_calls();
    CALL(hipMalloc, 0);
    print_calls();
}

static void joined_in_a_call(void) { in_runtime = join, joined(with_nothing); }
static void joined_in_a_callback(void) { joined(with_joining_callback); }

static void with_too_many(void) {
    int started = 0, status;
    for (with_callbacks(); !(status = rocprofiler_start_context(context)); with_callbacks()) {
        started++, context.handle = 0;
        OK(rocprofiler_create_context(&context));
    }
    printf("%d started, then %s\n", started, rocprofiler_get_status_string(status));
    OK(rocprofiler_stop_context((rocprofiler_context_id_t){1}));
}

static void crowded(void) {
    is_crowded = 1;
    start(with_too_many);
    make_calls(1);
    print_calls();
}

static void with_filter(void) {
    const int32_t wanted[] = {HIP_ID(hipFree)}, unknown[] = {HIP_ID(LAST)};
    EXPECT(subscribe(HIP_CALLBACKS, unknown, 1) == STATUS(OPERATION_NOT_FOUND));
    EXPECT(subscribe(ROCPROFILER_CALLBACK_TRACING_LAST, NULL, 0) == STATUS(KIND_NOT_FOUND));
    OK(subscribe(HIP_CALLBACKS, wanted, 1));
    EXPECT(subscribe(HIP_CALLBACKS, NULL, 0) == STATUS(SERVICE_ALREADY_CONFIGURED));
}

static void filtered(void) {
    const char *name;
    uint64_t length;
    void *tables[] = {&table};
    start(with_filter);
    EXPECT(table.slots[HIP_ID(hipMalloc)] == runtime_function);
    CALL(hipMalloc, 0), CALL(hipFree, 0);
    print_calls();
    EXPECT(rocprofiler_set_api_table("cuda", 0, 0, tables, 1) == STATUS(INVALID_ARGUMENT));
    EXPECT(rocprofiler_set_api_table("hip", 0, 0, NULL, 1) == STATUS(INVALID_ARGUMENT));
    OK(rocprofiler_query_callback_tracing_kind_operation_name((int)HIP_CALLBACKS, HIP_ID(hipFree), &name, &length));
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
    on_threads(THREADS, make_many_calls);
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
    RUN_SCENARIO(argc, argv, {"nested", nested}, {"unique_ids", unique_ids}, {"toggled", toggled},
                 {"toggled_in_callbacks", toggled_in_callbacks}, {"joined_in_a_call", joined_in_a_call},
                 {"joined_in_a_callback", joined_in_a_callback}, {"crowded", crowded}, {"filtered", filtered},
                 {"table_sizes", table_sizes}, {"unwound", unwound}, {"exit_while_busy", exit_while_busy});
    return 0;
}
