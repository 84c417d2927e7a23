/* Follows each correlation id from its call, through its kernels and copies, to its retirement.
 *
 * It tags a call's work with twice the call's id, by pushing that at entry. With REQUEST set it
 * answers requests with the same value instead. */
#define _GNU_SOURCE
#include "one_tool.h"

static long calls, kernels, copies, retirements;
static struct { uint8_t is_seen, is_retired; } ids[1 << 20];

static void tag_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    rocprofiler_user_data_t tag = {.value = 2 * record.correlation_id.internal};
    (void)user, (void)data;
    OK(IS_ENTER(record) ? rocprofiler_push_external_correlation_id(context, record.thread_id, tag)
                        : rocprofiler_pop_external_correlation_id(context, record.thread_id, NULL));
}

static int answer(rocprofiler_thread_id_t thread, rocprofiler_context_id_t id,
                  rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                  uint64_t internal, rocprofiler_user_data_t *external, void *data) {
    (void)thread, (void)id, (void)kind, (void)operation, (void)data;
    external->value = 2 * internal;
    return 0;
}

static void follow(uint32_t kind, const void *payload) {
    if (kind == BUFFERED(CORRELATION_ID_RETIREMENT)) {
        const rocprofiler_buffer_tracing_correlation_id_retirement_record_t *record = payload;
        uint64_t id = record->internal_correlation_id;
        EXPECT(id < sizeof ids / sizeof *ids && !ids[id].is_retired++);
        retirements += ids[id].is_seen;
        return;
    }
    /* The three kinds of record have these two ids in the same place. */
    const rocprofiler_buffer_tracing_kernel_dispatch_record_t *record = payload;
    uint64_t id = record->correlation_id.internal;
    EXPECT(id < sizeof ids / sizeof *ids && !ids[id].is_retired && record->correlation_id.external.value == 2 * id);
    ids[id].is_seen = 1;
    ++*(kind == BUFFERED(KERNEL_DISPATCH) ? &kernels : kind == BUFFERED(MEMORY_COPY) ? &copies : &calls);
}

static void report(void) {
    fprintf(stderr, "%ld kernels, %ld copies, %ld calls not retired\n", kernels, copies, calls - retirements);
    EXPECT(calls > kernels);
}

static void subscribe(void) {
    rocprofiler_buffer_id_t buffer = new_buffer(1 << 16, 1 << 12, ROCPROFILER_BUFFER_POLICY_LOSSLESS);
    if (getenv("REQUEST")) OK(rocprofiler_configure_external_correlation_id_request_service(context, NULL, 0, answer, NULL));
    else call_back_kind(CALLBACKS(HIP_RUNTIME_API), tag_call);
    buffer_kind(buffer, BUFFERED(HIP_RUNTIME_API));
    buffer_kind(buffer, BUFFERED(KERNEL_DISPATCH));
    buffer_kind(buffer, BUFFERED(MEMORY_COPY));
    buffer_kind(buffer, BUFFERED(CORRELATION_ID_RETIREMENT));
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority,
                                                           rocprofiler_client_id_t *id) {
    set_up = subscribe, on_buffered = follow, at_finalize = report;
    return configure(version, text, priority, id);
}
