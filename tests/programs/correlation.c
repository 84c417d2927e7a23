/* Checks external correlation ids and retirement through the public ABI. */
#define _GNU_SOURCE
#include "one_tool.h"

#include <sys/wait.h>

#define REQUEST(kind) ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_##kind

static rocprofiler_buffer_id_t buffer;
static rocprofiler_context_id_t first;

static void push_for(pid_t thread, uint64_t value) {
    OK(rocprofiler_push_external_correlation_id(context, (uint64_t)thread, (rocprofiler_user_data_t){.value = value}));
}

static void push(uint64_t value) { push_for(gettid(), value); }

static uint64_t pop(void) {
    rocprofiler_user_data_t popped = {.value = 99};
    OK(rocprofiler_pop_external_correlation_id(context, (uint64_t)gettid(), &popped));
    return popped.value;
}

static void print_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    printf("context %lu %s %lu: %lu\n", record.context_id.handle, IS_ENTER(record) ? "enter" : "exit",
           record.correlation_id.internal, record.correlation_id.external.value);
}

static void print_entry(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    if (IS_ENTER(record)) print_call(record, user, data);
}

static void print_record(uint32_t kind, const void *payload) {
    if (kind == BUFFERED(CORRELATION_ID_RETIREMENT)) {
        const rocprofiler_buffer_tracing_correlation_id_retirement_record_t *record = payload;
        EXPECT(record->size == sizeof *record && record->timestamp);
        printf("retired %lu\n", record->internal_correlation_id);
    } else {
        const rocprofiler_buffer_tracing_hip_api_record_t *record = payload;
        printf("record %lu: %lu\n", record->correlation_id.internal, record->correlation_id.external.value);
    }
}

static void with_entries(void) { call_back_kind(CALLBACKS(HIP_RUNTIME_API), print_entry); }

static void with_records(void) {
    on_buffered = print_record;
    buffer_kind(buffer = new_buffer(4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS), BUFFERED(HIP_RUNTIME_API));
}

static void with_two_contexts(void) {
    with_entries();
    OK(rocprofiler_start_context(first = context));
    context.handle = 0;
    OK(rocprofiler_create_context(&context));
    with_entries();
}

static void stacked(void) {
    start(with_two_contexts);
    push(7), push(8);
    make_calls(1);
    EXPECT(pop() == 8);
    OK(rocprofiler_stop_context(first));
    make_calls(1);
    OK(rocprofiler_pop_external_correlation_id(context, (uint64_t)gettid(), NULL));
    make_calls(1);
    EXPECT(pop() == 0);
}

static atomic_int worker;

static void *work(void *unused) {
    make_calls(1);
    push(0);
    make_calls(1);
    for (worker = gettid(); worker;) usleep(100);
    make_calls(1);
    return unused;
}

static void per_thread(void) {
    pthread_t thread;
    start(with_entries);
    push(5);
    OK(pthread_create(&thread, NULL, work, NULL));
    while (!worker) usleep(100);
    push_for(worker, 6);
    worker = 0;
    OK(pthread_join(thread, NULL));
    make_calls(1);
}

static void *leave_an_id(void *unused) {
    worker = gettid();
    push(9);
    return unused;
}

static void inherited(void) {
    int status;
    rocprofiler_user_data_t left;
    start(with_entries);
    push(4);
    if (!fork()) make_calls(1), _exit(0);
    EXPECT(wait(&status) > 0 && status == 0);
    on_threads(1, leave_an_id);
    OK(rocprofiler_pop_external_correlation_id(context, (uint64_t)worker, &left));
    printf("%lu left\n", left.value);
}

static void push_at_entry(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    print_call(record, user, data);
    if (IS_ENTER(record)) push(100 + record.correlation_id.internal);
    else pop();
}

static void with_pushing_callback(void) {
    call_back_kind(CALLBACKS(HIP_RUNTIME_API), push_at_entry);
    if (getenv("WITH_RECORDS")) with_records();
}

static void in_callback(void) {
    start(with_pushing_callback);
    make_calls(2);
}

static int answer(rocprofiler_thread_id_t thread, rocprofiler_context_id_t id,
                  rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                  uint64_t internal, rocprofiler_user_data_t *external, void *data) {
    const char *name;
    EXPECT(thread == (uint64_t)gettid() && id.handle == context.handle && data == &table);
    OK(rocprofiler_query_external_correlation_id_request_kind_name(kind, &name, NULL));
    printf("asked for %lu of %s\n", internal, name);
    external->value = 10 * internal;
    return operation == HIP_ID(hipFree);
}

static int ask_for(rocprofiler_external_correlation_id_request_kind_t kind) {
    return rocprofiler_configure_external_correlation_id_request_service(context, &kind, 1, answer, &table);
}

static void with_requests(void) {
    with_entries();
    OK(ask_for(REQUEST(KERNEL_DISPATCH)));
    OK(rocprofiler_start_context(context));
    context.handle = 0;
    OK(rocprofiler_create_context(&context));
    call_back_kind(CALLBACKS(HIP_RUNTIME_API), print_call);
    with_records();
    EXPECT(ask_for(REQUEST(NONE)) == STATUS(KIND_NOT_FOUND) && ask_for(REQUEST(LAST)) == STATUS(KIND_NOT_FOUND));
    OK(ask_for(REQUEST(HIP_RUNTIME_API)));
    EXPECT(ask_for(REQUEST(RCCL_API)) == STATUS(SERVICE_ALREADY_CONFIGURED));
}

static void requested(void) {
    start(with_requests);
    push(3);
    CALL(hipMalloc, 0), CALL(hipFree, 0);
}

static void nest(size_t depth) {
    if (depth) CALL(hipMallocHost, depth - 1);
}

static void with_retirement(void) {
    with_records();
    buffer_kind(buffer, BUFFERED(CORRELATION_ID_RETIREMENT));
}

static void retired(void) {
    start(with_retirement);
    in_runtime = nest;
    CALL(hipMalloc, 1), CALL(hipMalloc, 0);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"stacked", stacked}, {"per_thread", per_thread}, {"in_callback", in_callback},
                 {"inherited", inherited}, {"requested", requested}, {"retired", retired});
    return 0;
}
