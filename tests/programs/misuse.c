/* Checks the status of each kind of bad request, and structs of other sizes. */
#define _GNU_SOURCE
#include "one_tool.h"

#include <sys/mman.h>

static int checked;
#define GIVES(status, call) (EXPECT((call) == STATUS(status)), checked++)
#define LOSSLESS ROCPROFILER_BUFFER_POLICY_LOSSLESS

static const rocprofiler_user_data_t tag;
static rocprofiler_buffer_id_t buffer, unused_buffer;
static rocprofiler_callback_thread_t thread;

static void ignore(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)record, (void)user, (void)data;
}

static int decline(rocprofiler_thread_id_t id, rocprofiler_context_id_t from,
                   rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                   uint64_t internal, rocprofiler_user_data_t *external, void *data) {
    (void)id, (void)from, (void)kind, (void)operation, (void)internal, (void)external, (void)data;
    return 1;
}

static int call_back(rocprofiler_context_id_t id, int kind, const int32_t *operations, size_t count) {
    return rocprofiler_configure_callback_tracing_service(id, kind, operations, count, ignore, NULL);
}

static int buffered(rocprofiler_context_id_t id, int kind, const int32_t *operations, size_t count) {
    return rocprofiler_configure_buffer_tracing_service(id, kind, operations, count, buffer);
}

static int request(rocprofiler_context_id_t id) {
    return rocprofiler_configure_external_correlation_id_request_service(id, NULL, 0, decline, NULL);
}

static void null_pointers(void) {
    GIVES(INVALID_ARGUMENT, rocprofiler_create_context(NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_context_is_active(context, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_context_is_valid(context, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_is_initialized(NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_is_finalized(NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_get_timestamp(NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_get_thread_id(NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_get_version_triplet(NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_create_callback_thread(NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_create_buffer(context, 1, 1, LOSSLESS, on_buffer, NULL, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_create_buffer(context, 1, 1, LOSSLESS, NULL, NULL, &unused_buffer));
    GIVES(INVALID_ARGUMENT, rocprofiler_configure_callback_tracing_service(context, CALLBACKS(RCCL_API), NULL, 0, NULL, NULL));
    GIVES(INVALID_ARGUMENT, call_back(context, CALLBACKS(RCCL_API), NULL, 1));
    GIVES(INVALID_ARGUMENT, buffered(context, BUFFERED(RCCL_API), NULL, 1));
    GIVES(INVALID_ARGUMENT, rocprofiler_configure_external_correlation_id_request_service(context, NULL, 0, NULL, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_configure_external_correlation_id_request_service(context, NULL, 1, decline, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_at_intercept_table_registration(NULL, 0, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_iterate_callback_tracing_kinds(NULL, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_iterate_buffer_tracing_kinds(NULL, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_iterate_callback_tracing_kind_operations(CALLBACKS(RCCL_API), NULL, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_iterate_buffer_tracing_kind_operations(BUFFERED(RCCL_API), NULL, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, NULL, 8, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_set_api_table(NULL, 0, 0, NULL, 1));
    OK(rocprofiler_get_version(NULL, NULL, NULL));
    OK(rocprofiler_query_buffer_tracing_kind_name(BUFFERED(RCCL_API), NULL, NULL));
}

static void unknown_handles(uint64_t handle) {
    rocprofiler_context_id_t id = {handle};
    rocprofiler_buffer_id_t no_buffer = {handle};
    int flag = 9;
    GIVES(CONTEXT_NOT_FOUND, rocprofiler_start_context(id));
    GIVES(CONTEXT_NOT_FOUND, rocprofiler_stop_context(id));
    GIVES(CONTEXT_NOT_FOUND, rocprofiler_context_is_active(id, &flag));
    GIVES(CONTEXT_NOT_FOUND, rocprofiler_context_is_valid(id, &flag));
    EXPECT(flag == 0);
    GIVES(CONTEXT_NOT_FOUND, call_back(id, CALLBACKS(RCCL_API), NULL, 0));
    GIVES(CONTEXT_NOT_FOUND, buffered(id, BUFFERED(RCCL_API), NULL, 0));
    GIVES(CONTEXT_NOT_FOUND, request(id));
    GIVES(CONTEXT_NOT_FOUND, rocprofiler_create_buffer(id, 1, 1, LOSSLESS, on_buffer, NULL, &unused_buffer));
    GIVES(CONTEXT_NOT_FOUND, rocprofiler_push_external_correlation_id(id, (uint64_t)gettid(), tag));
    GIVES(CONTEXT_NOT_FOUND, rocprofiler_pop_external_correlation_id(id, (uint64_t)gettid(), NULL));
    GIVES(BUFFER_NOT_FOUND, rocprofiler_flush_buffer(no_buffer));
    GIVES(BUFFER_NOT_FOUND, rocprofiler_destroy_buffer(no_buffer));
    GIVES(BUFFER_NOT_FOUND, rocprofiler_assign_callback_thread(no_buffer, thread));
    GIVES(BUFFER_NOT_FOUND, rocprofiler_configure_buffer_tracing_service(context, BUFFERED(RCCL_API), NULL, 0, no_buffer));
}

static void unknown_numbers(int32_t number) {
    const char *name = "stale";
    GIVES(KIND_NOT_FOUND, call_back(context, number, NULL, 0));
    GIVES(KIND_NOT_FOUND, buffered(context, number, NULL, 0));
    GIVES(KIND_NOT_FOUND, rocprofiler_query_callback_tracing_kind_name(number, &name, NULL));
    EXPECT(!name);
    GIVES(KIND_NOT_FOUND, rocprofiler_query_buffer_tracing_kind_name(number, &name, NULL));
    GIVES(KIND_NOT_FOUND, rocprofiler_query_callback_tracing_kind_operation_name(number, 0, &name, NULL));
    GIVES(KIND_NOT_FOUND, rocprofiler_query_buffer_tracing_kind_operation_name(number, 0, &name, NULL));
    GIVES(KIND_NOT_FOUND, rocprofiler_query_external_correlation_id_request_kind_name(number, &name, NULL));
    GIVES(KIND_NOT_FOUND, rocprofiler_query_intercept_table_name(number, &name, NULL));
    GIVES(OPERATION_NOT_FOUND, call_back(context, CALLBACKS(RCCL_API), &number, 1));
    GIVES(OPERATION_NOT_FOUND, buffered(context, BUFFERED(KERNEL_DISPATCH), &number, 1));
    GIVES(OPERATION_NOT_FOUND, rocprofiler_query_buffer_tracing_kind_operation_name(BUFFERED(RCCL_API), number, &name, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_create_buffer(context, 1, 1, number, on_buffer, NULL, &unused_buffer));
    EXPECT(!rocprofiler_get_status_name(number) && !rocprofiler_get_status_string(number));
}

static void misuse_at_start(void) {
    rocprofiler_buffer_id_t destroyed = new_buffer(1, 1, LOSSLESS);
    OK(rocprofiler_destroy_buffer(destroyed));
    buffer = new_buffer(1, 1, LOSSLESS);
    null_pointers();
    unknown_handles(0), unknown_handles(77), unknown_handles(UINT64_MAX);
    unknown_numbers(-1), unknown_numbers(1000);
    GIVES(BUFFER_NOT_FOUND, rocprofiler_destroy_buffer(destroyed));
    GIVES(BUFFER_NOT_FOUND, rocprofiler_configure_buffer_tracing_service(context, BUFFERED(RCCL_API), NULL, 0, destroyed));
    GIVES(KIND_NOT_FOUND, call_back(context, CALLBACKS(NONE), NULL, 0));
    GIVES(KIND_NOT_FOUND, buffered(context, BUFFERED(NONE), NULL, 0));
    GIVES(THREAD_NOT_FOUND, rocprofiler_assign_callback_thread(buffer, (rocprofiler_callback_thread_t){77}));
    GIVES(OUT_OF_RESOURCES, rocprofiler_create_buffer(context, SIZE_MAX, 1, LOSSLESS, on_buffer, NULL, &unused_buffer));
    GIVES(INVALID_ARGUMENT, rocprofiler_push_external_correlation_id(context, 0, tag));
    GIVES(INVALID_ARGUMENT, rocprofiler_pop_external_correlation_id(context, UINT64_MAX, NULL));
    /* None of that has configured anything. */
    OK(call_back(context, CALLBACKS(RCCL_API), NULL, 0) || buffered(context, BUFFERED(RCCL_API), NULL, 0) || request(context));
    GIVES(SERVICE_ALREADY_CONFIGURED, call_back(context, CALLBACKS(RCCL_API), NULL, 0));
    GIVES(SERVICE_ALREADY_CONFIGURED, buffered(context, BUFFERED(RCCL_API), NULL, 0));
    GIVES(SERVICE_ALREADY_CONFIGURED, request(context));
}

static void too_late(void) {
    rocprofiler_context_id_t fresh = {0};
    GIVES(CONFIGURATION_LOCKED, rocprofiler_create_context(&fresh));
    GIVES(CONFIGURATION_LOCKED, call_back(context, CALLBACKS(MEMORY_COPY), NULL, 0));
    GIVES(CONFIGURATION_LOCKED, buffered(context, BUFFERED(MEMORY_COPY), NULL, 0));
    GIVES(CONFIGURATION_LOCKED, request(context));
    GIVES(CONFIGURATION_LOCKED, rocprofiler_create_buffer(context, 1, 1, LOSSLESS, on_buffer, NULL, &unused_buffer));
    GIVES(CONFIGURATION_LOCKED, rocprofiler_create_callback_thread(&thread));
    GIVES(CONFIGURATION_LOCKED, rocprofiler_assign_callback_thread(buffer, thread));
}

static void misuse_at_end(void) {
    too_late();
    GIVES(FINALIZED, rocprofiler_start_context(context));
    GIVES(FINALIZED, rocprofiler_force_configure(configure));
    OK(rocprofiler_stop_context(context) || rocprofiler_flush_buffer(buffer));
    printf("%d refused\n", checked);
}

static void statuses(void) {
    at_finalize = misuse_at_end;
    start(misuse_at_start);
    too_late();
}

static int count_operation(unsigned kind, int32_t operation, void *is_buffer) {
    const char *name;
    uint64_t length;
    OK(is_buffer ? rocprofiler_query_buffer_tracing_kind_operation_name(kind, operation, &name, &length)
                 : rocprofiler_query_callback_tracing_kind_operation_name(kind, operation, &name, &length));
    EXPECT(operation == checked++ && length == strlen(name));
    if (operation == 1) printf(" %s", name);
    return 0;
}

static int take_kind(unsigned kind, void *is_buffer) {
    const char *name;
    if (!kind) return 0;
    OK(is_buffer ? rocprofiler_query_buffer_tracing_kind_name(kind, &name, NULL)
                 : rocprofiler_query_callback_tracing_kind_name(kind, &name, NULL));
    printf("%s", name);
    checked = 0;
    OK(is_buffer ? rocprofiler_iterate_buffer_tracing_kind_operations(kind, (void *)count_operation, is_buffer)
                 : rocprofiler_iterate_callback_tracing_kind_operations(kind, (void *)count_operation, NULL));
    printf(" %d\n", checked);
    /* Only a machine with a driver has its events. */
    if (!strstr(name, "KFD")) OK((is_buffer ? buffered : call_back)(context, (int)kind, NULL, 0));
    return 0;
}

static void with_every_kind(void) {
    buffer = new_buffer(1, 1, LOSSLESS);
    OK(rocprofiler_iterate_callback_tracing_kinds((void *)take_kind, NULL));
    OK(rocprofiler_iterate_buffer_tracing_kinds((void *)take_kind, &buffer));
}

static void every_kind(void) { start(with_every_kind); }

static int say_initialized(rocprofiler_client_finalize_t quit, void *data) {
    (void)quit;
    return printf("initialized with %s\n", data ? (const char *)data : "nothing");
}

static void say_finalized(void *data) { printf("finalized with %s\n", (const char *)data); }

/* A result that says it has `size` bytes. Memory ends after `real_size`. */
static rocprofiler_tool_configure_result_t *result_of(size_t size, size_t real_size, const char *data) {
    struct { rocprofiler_tool_configure_result_t known; uint64_t newer[4]; } whole = {
        {size, say_initialized, say_finalized, (void *)data}, {1, 2, 3, 4}};
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!pages || pages == MAP_FAILED) _exit(98);
    OK(mprotect(pages + 4096, 4096, PROT_NONE));
    return memcpy(pages + 4096 - real_size, &whole, real_size);
}

static rocprofiler_tool_configure_result_t *shorter(void) { return result_of(16, 16, "short"); }
static rocprofiler_tool_configure_result_t *longer(void) { return result_of(64, 64, "long"); }
static rocprofiler_tool_configure_result_t *unsized(void) { return result_of(0, 32, "no size"); }

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *data) {
    (void)version, (void)agents, (void)count, (void)data;
    return STATUS(AGENT_NOT_FOUND);
}

static void sizes(void) {
    size_t agent = sizeof(rocprofiler_agent_v0_t);
    OK(rocprofiler_force_configure((void *)shorter) || rocprofiler_force_configure((void *)longer));
    OK(rocprofiler_force_configure((void *)unsized));
    GIVES(AGENT_NOT_FOUND, rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, agent - 8, NULL));
    GIVES(INCOMPATIBLE_ABI, rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, agent + 8, NULL));
    GIVES(INVALID_ARGUMENT, rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_LAST, on_agents, agent, NULL));
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"statuses", statuses}, {"every_kind", every_kind}, {"sizes", sizes});
    return 0;
}
