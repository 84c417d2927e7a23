/* Checks what tools are told of tables, runtimes and the host's threads. */
#define _GNU_SOURCE
#include "one_tool.h"

#include <dirent.h>

static hip_function inner;

static int replacement(void **pointer, size_t bytes) {
    puts("replacement");
    return inner(pointer, bytes) + 1;
}

static void on_table(rocprofiler_intercept_table_t id, uint64_t version, uint64_t instance, void **tables, uint64_t count,
                     void *data) {
    const char *name;
    OK(rocprofiler_query_intercept_table_name(id, &name, NULL));
    printf("%s sees %s %lu.%lu\n", (const char *)data, name, version, instance);
    EXPECT(count == 1 && *(const size_t *)tables[0] >= 8);
    if (tables[0] == &table && !strcmp(data, "first")) {
        inner = table.slots[HIP_ID(hipMalloc)];
        table.slots[HIP_ID(hipMalloc)] = replacement;
    }
}

static void print_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    puts(IS_ENTER(record) ? "enter" : "exit");
}

static void with_table_hook(void) {
    OK(rocprofiler_at_intercept_table_registration(on_table, ROCPROFILER_HIP_RUNTIME_TABLE | ROCPROFILER_MARKER_NAME_TABLE, "first"));
}

static void with_late_services(void) {
    OK(rocprofiler_at_intercept_table_registration(on_table, 0, "late"));
    call_back_kind(CALLBACKS(HIP_RUNTIME_API), print_call);
}

static TOOL(configure_late, initialize, NULL)

static void register_others(void) {
    static size_t empty[4] = {8, 8, 8, 8};
    void *roctx[] = {&empty[0], &empty[1], &empty[2]}, *rccl[] = {&empty[3]};
    OK(rocprofiler_set_api_table("roctx", 400, 0, roctx, 3));
    OK(rocprofiler_set_api_table("rccl", 22005, 1, rccl, 1));
}

static void tables(void) {
    void *again[] = {&table};
    start(with_table_hook);
    register_others();
    OK(rocprofiler_set_api_table("hip", 0, 0, again, 1));
    EXPECT(CALL(hipMalloc, 4) == 5);
    EXPECT(rocprofiler_at_intercept_table_registration(on_table, 0, "locked") == STATUS(CONFIGURATION_LOCKED));
    set_up = with_late_services;
    OK(rocprofiler_force_configure(configure_late));
    EXPECT(CALL(hipMalloc, 4) == 5);
}

static void print_runtime(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_runtime_initialization_data_t *runtime = record.payload;
    const char *name;
    (void)user, (void)data;
    EXPECT(record.phase == ROCPROFILER_CALLBACK_PHASE_NONE && runtime->size == sizeof *runtime);
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    printf("%s %lu.%lu\n", name, runtime->version, runtime->instance);
}

static void print_runtime_record(uint32_t kind, const void *payload) {
    const rocprofiler_buffer_tracing_runtime_initialization_record_t *record = payload;
    EXPECT(kind == record->kind && record->thread_id == (uint64_t)getpid() && record->timestamp);
    printf("record %d %lu.%lu\n", record->operation, record->version, record->instance);
}

static void with_runtimes(void) {
    const int32_t wanted[] = {ROCPROFILER_RUNTIME_INITIALIZATION_RCCL};
    rocprofiler_buffer_id_t buffer = new_buffer(4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS);
    call_back_kind(CALLBACKS(RUNTIME_INITIALIZATION), print_runtime);
    OK(rocprofiler_configure_buffer_tracing_service(context, BUFFERED(RUNTIME_INITIALIZATION), wanted, 1, buffer));
}

static void runtimes(void) {
    on_buffered = print_runtime_record;
    start(with_runtimes);
    register_others();
}

static void (*withheld)(void);

/* Stands in for rocprofiler-register, which keeps a table to itself if it finds no tool. */
int rocprofiler_register_invoke_nonpropagated_registrations(void) {
    void (*hand_over)(void) = withheld;
    withheld = NULL;
    if (hand_over) hand_over();
    return 0;
}

/* The real one goes no further than the first table that is refused. */
static void hand_over_hip(void) {
    OK(rocprofiler_set_api_table("rocdecode", 0, 0, (void *[]){&table}, 1));
    OK(register_hip_table(&table, runtime_function));
}

static void with_calls(void) { call_back_kind(CALLBACKS(HIP_RUNTIME_API), print_call); }

static void after_register(void) {
    withheld = hand_over_hip, set_up = with_calls;
    OK(rocprofiler_force_configure(configure));
    make_calls(1);
}

static int count_threads(void) {
    int entries = 0;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) _exit(98);
    while (readdir(tasks)) entries++;
    closedir(tasks);
    return entries - 2;
}

static int is_ending;

static void print_threads(const char *when, rocprofiler_runtime_library_t library, const void *data) {
    if (is_ending) return;
    EXPECT(library == ROCPROFILER_LIBRARY && data == &table && gettid() == getpid());
    printf("%d %s\n", count_threads(), when);
}

static void before(rocprofiler_runtime_library_t library, void *data) { print_threads("before", library, data); }
static void after(rocprofiler_runtime_library_t library, void *data) { print_threads("after", library, data); }

static rocprofiler_buffer_id_t plain, wide;

static void print_courier(uint32_t kind, const void *record) {
    static pid_t couriers[2];
    int is_wide = kind == BUFFERED(HIP_RUNTIME_API_EXT);
    (void)record;
    couriers[is_wide] = gettid();
    EXPECT(couriers[0] != couriers[1] && gettid() != getpid());
    puts(is_wide ? "wide" : "plain");
}

static void with_thread_hooks(void) {
    rocprofiler_callback_thread_t thread;
    OK(rocprofiler_at_internal_thread_create(before, after, ROCPROFILER_LIBRARY | ROCPROFILER_HSA_LIBRARY, &table));
    OK(rocprofiler_at_internal_thread_create(before, NULL, ROCPROFILER_HIP_LIBRARY, NULL));
    buffer_kind(plain = new_buffer(4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS), BUFFERED(HIP_RUNTIME_API));
    buffer_kind(wide = new_buffer(4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS), BUFFERED(HIP_RUNTIME_API_EXT));
    OK(rocprofiler_create_callback_thread(&thread) || rocprofiler_assign_callback_thread(wide, thread));
    puts("initialized");
}

static void say_finalized(void) { puts("finalized"); }

/* The threads outlast the time for which they would idle, but not the program's own. */
static void threads(void) {
    on_buffered = print_courier, at_finalize = say_finalized;
    start(with_thread_hooks);
    make_calls(1);
    sleep(2), usleep(200000);
    OK(rocprofiler_flush_buffer(plain) || rocprofiler_flush_buffer(wide));
    is_ending = 1;
    pthread_exit(NULL);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"tables", tables}, {"runtimes", runtimes}, {"threads", threads},
                 {"after_register", after_register});
    return 0;
}
