/* A plugin as its author would have built it against the first release. See ../README.md. */
#include "declarations.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OK(call) ((call) == ROCPROFILER_STATUS_SUCCESS ? (void)0 : (void)dprintf(1, "line %d failed\n", __LINE__))
#define SAY(...) dprintf(1, __VA_ARGS__)
#define IS_ENTER(record) ((record).phase == ROCPROFILER_CALLBACK_PHASE_ENTER)

const char roctap_plugin_info[] = "frozen";

static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static uint64_t kernel_id, launch_id, packet_id;
static _Thread_local int is_main, is_in_range;

static int on_argument(rocprofiler_callback_tracing_kind_t kind, rocprofiler_tracing_operation_t operation,
                       uint32_t number, const void *address, int32_t indirections, const char *type,
                       const char *name, const char *value, int32_t dereferences, void *data) {
    (void)kind, (void)operation, (void)indirections, (void)type, (void)dereferences, (void)data;
    if (number == 1) SAY("  argument %s is %s, and %zu at its address\n", name, value, *(const size_t *)address);
    return 0;
}

static void on_hip(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const char *name = NULL;
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    if (IS_ENTER(record)) user->value = record.correlation_id.internal;
    SAY("%s %s: own data %d, paired %d, thread %d, external %d\n", IS_ENTER(record) ? "enter" : "exit", name,
        data == &context, user->value == record.correlation_id.internal, record.thread_id == (uint64_t)getpid(),
        (int)record.correlation_id.external.value);
    if (record.operation == ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel) launch_id = record.correlation_id.internal;
    if (record.operation == ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc && IS_ENTER(record)) {
        OK(rocprofiler_iterate_callback_tracing_kind_operation_args(record, on_argument, 1, NULL));
    }
}

static void on_marker(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_marker_api_data_t *call = record.payload;
    (void)user, (void)data;
    if (!IS_ENTER(record)) return;
    is_in_range = record.operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA;
    if (is_in_range) SAY("range %s\n", call->args.roctxRangePushA.message);
}

static void on_code(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *symbol = record.payload;
    (void)user, (void)data;
    if (record.operation != ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER) return;
    if (IS_ENTER(record) && !strcmp(symbol->kernel_name, "timed_frozen.kd")) kernel_id = symbol->kernel_id;
}

static void on_mpi(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    if (record.kind == ROCTAP_CALLBACK_TRACING_MPI_API) {
        const roctap_mpi_call_t *call = record.payload;
        const char *name = NULL;
        OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
        if (!IS_ENTER(record)) SAY("%s gave %d for %u arguments\n", name, call->result, call->argument_count);
    } else if (record.operation == ROCTAP_MPI_START) {
        const roctap_mpi_communicator_t *world = record.payload;
        SAY("rank %u of %u in communicator %d\n", world->rank, world->local_size, (int)world->id);
    } else if (record.operation == ROCTAP_MPI_SEND || record.operation == ROCTAP_MPI_RECEIVE) {
        const roctap_mpi_step_t *step = record.payload;
        SAY("message with tag %u and peer %u: sent %d, received %d\n", step->tag, step->peer, (int)step->sent_bytes,
            (int)step->received_bytes);
    }
}

/* The calls and the GPU's work come from different threads, so each is said at the end. */
static char calls[256], kernels[256], copies[256];
#define ADD(text, ...) snprintf(text + strlen(text), sizeof text - strlen(text), __VA_ARGS__)

static void on_records(rocprofiler_context_id_t from, rocprofiler_buffer_id_t id, rocprofiler_record_header_t **headers,
                       size_t count, void *data, uint64_t dropped) {
    if (from.handle != context.handle || id.handle != buffer.handle || data != &buffer || dropped) SAY("wrong batch\n");
    for (size_t at = 0; at < count; at++) {
        if (headers[at]->category != ROCPROFILER_BUFFER_CATEGORY_TRACING) SAY("wrong category\n");
        if (headers[at]->kind == ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API) {
            const rocprofiler_buffer_tracing_hip_api_record_t *call = headers[at]->payload;
            const char *name = NULL;
            OK(rocprofiler_query_buffer_tracing_kind_operation_name(call->kind, call->operation, &name, NULL));
            ADD(calls, "buffered %s: whole %d, in order %d, thread %d\n", name, call->size >= sizeof *call,
                call->start_timestamp <= call->end_timestamp, call->thread_id == (uint64_t)getpid());
        } else if (headers[at]->kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) {
            const rocprofiler_buffer_tracing_kernel_dispatch_record_t *kernel = headers[at]->payload;
            const rocprofiler_kernel_dispatch_info_t *info = &kernel->dispatch_info;
            if (info->kernel_id != kernel_id) continue;
            ADD(kernels, "kernel: grid %u by %u, group %u, %d us, launch %d, packet %d, external %d\n",
                info->grid_size.x, info->grid_size.y, info->workgroup_size.x,
                (int)((kernel->end_timestamp - kernel->start_timestamp + 500) / 1000),
                kernel->correlation_id.internal == launch_id, info->dispatch_id == packet_id,
                (int)kernel->correlation_id.external.value);
        } else {
            const rocprofiler_buffer_tracing_memory_copy_record_t *copy = headers[at]->payload;
            ADD(copies, "copy: %d bytes, to the device %d\n", (int)copy->bytes,
                copy->operation == ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE);
        }
    }
}

static void on_enter(void *function, void *call_site, void *const *stack, void **depth) {
    (void)function, (void)call_site, (void)stack;
    if (is_main) *depth = (char *)*depth + 1, SAY("function at depth %d\n", (int)(uintptr_t)*depth);
}

static void on_leave(void *function, void *call_site, void *const *stack, void **depth) {
    (void)function, (void)call_site, (void)stack;
    if (is_main) *depth = (char *)*depth - 1;
}

static int on_program(const roctap_program_event_t *event) {
    if (event->kind == ROCTAP_PROGRAM_PUSH) SAY("push %s of %zu\n", event->name->text, event->name->length);
    if (event->kind == ROCTAP_PROGRAM_POP) SAY("pop %s\n", event->name->text);
    if (event->kind == ROCTAP_PROGRAM_SET) SAY("set %s to %s\n", event->key, event->value);
    return event->kind == ROCTAP_PROGRAM_SET;
}

static void on_wait(const roctap_wait_event_t *event, uint64_t *data) {
    if (!is_in_range || event->on != ROCTAP_ON_CONDITION) return;
    if (event->kind == ROCTAP_WAIT_BEGIN) *data = 5;
    if (event->kind == ROCTAP_WAIT_GIVE_UP) SAY("gave up a wait with word %d\n", (int)*data);
}

static void on_packet(const roctap_packet_event_t *event) {
    if (launch_id && event->correlation_id == launch_id) packet_id = event->dispatch_id;
}

static void say_safely(const char *text) {
    if (write(1, text, strlen(text)) < 0) abort();
}

static void on_exec(int has_failed) { say_safely(has_failed ? "exec failed\n" : "exec\n"); }
static void on_immediate_exit(void) { say_safely("immediate exit\n"); }

static roctap_setting_value_t setting(const char *key, roctap_setting_type_t type) {
    roctap_setting_value_t value = {0};
    OK(roctap_get_setting(key, type, &value));
    return value;
}

static void read_settings(void) {
    static const char *const names[] = {"on", "count", "share", "limit", "room", "label", "items", "file", NULL};
    roctap_setting_value_t absent;
    OK(roctap_check_settings("frozen", names));
    SAY("settings: %d %d %g %d %d %s %s %s\n", (int)setting("frozen.on", ROCTAP_SETTING_SWITCH).integer,
        (int)setting("frozen.count", ROCTAP_SETTING_INTEGER).integer,
        setting("frozen.share", ROCTAP_SETTING_NUMBER).number, (int)setting("frozen.limit", ROCTAP_SETTING_DURATION).ns,
        (int)setting("frozen.room", ROCTAP_SETTING_SIZE).bytes, setting("frozen.label", ROCTAP_SETTING_TEXT).text,
        setting("frozen.items", ROCTAP_SETTING_LIST).list[1], setting("frozen.file", ROCTAP_SETTING_PATH).text);
    SAY("given: %d %d, unset %d\n", roctap_setting_is_given("frozen.on"), roctap_setting_is_given("frozen.absent"),
        roctap_get_setting("frozen.absent", ROCTAP_SETTING_TEXT, &absent) == ROCPROFILER_STATUS_ERROR_NOT_AVAILABLE);
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    const rocprofiler_tracing_operation_t chosen[] = {ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc,
                                                      ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel};
    const roctap_program_listener_t program = {sizeof program, on_enter, on_leave, on_program};
    const roctap_dependency_listener_t dependencies = {sizeof dependencies, on_wait, on_packet};
    (void)finalize, (void)data;
    is_main = 1;
    read_settings();
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, chosen, 2, on_hip, &context));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, NULL, 0, on_marker, NULL));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, NULL, 0, on_code, NULL));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCTAP_CALLBACK_TRACING_MPI_API, NULL, 0, on_mpi, NULL));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCTAP_CALLBACK_TRACING_MPI_EVENT, NULL, 0, on_mpi, NULL));
    OK(rocprofiler_create_buffer(context, 1 << 20, 1 << 19, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, &buffer, &buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, chosen, 2, buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, NULL, 0, buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, NULL, 0, buffer));
    OK(rocprofiler_push_external_correlation_id(context, (uint64_t)getpid(), (rocprofiler_user_data_t){.value = 42}));
    OK(roctap_listen_to_program(&program));
    OK(roctap_listen_to_dependencies(&dependencies));
    OK(roctap_at_exec(on_exec));
    OK(roctap_at_immediate_exit(on_immediate_exit));
    OK(rocprofiler_start_context(context));
    return 0;
}

static void finalize(void *data) {
    (void)data;
    OK(rocprofiler_flush_buffer(buffer));
    SAY("%s%s%sfinalized\n", calls, kernels, copies);
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *runtime_version, uint32_t priority,
                                                           rocprofiler_client_id_t *client_id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, NULL};
    (void)runtime_version;
    client_id->name = roctap_plugin_info;
    SAY("configure: major version %u, priority %u\n", version / 10000, priority);
    return &result;
}
