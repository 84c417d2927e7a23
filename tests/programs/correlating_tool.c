/* Follows each correlation id from its call, through its kernels and copies, to its retirement.
 *
 * It tags work with twice its id. MODE says how: by pushing that at a call's entry ("push"), by
 * answering requests ("request"), by pushing and then declining requests ("decline"), or by also
 * pushing when a kernel is enqueued, for its own thread ("own") or the record's ("record"). */
#define _GNU_SOURCE
#include "one_tool.h"

static long calls, kernels, copies, retirements;
static struct { uint8_t is_seen, is_retired; } ids[1 << 20];

static int is_mode(const char *name) {
    const char *mode = getenv("MODE");
    return mode && !strcmp(mode, name);
}

static void tag_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    rocprofiler_user_data_t tag = {.value = 2 * record.correlation_id.internal};
    (void)user, (void)data;
    uint64_t thread = is_mode("own") ? (uint64_t)gettid() : record.thread_id;
    /* A kernel's own tag has its top bit set. */
    tag.value |= (uint64_t)(record.kind == CALLBACKS(KERNEL_DISPATCH)) << 63;
    rocprofiler_user_data_t popped;
    if (IS_ENTER(record)) OK(rocprofiler_push_external_correlation_id(context, thread, tag));
    else EXPECT(!rocprofiler_pop_external_correlation_id(context, thread, &popped) && popped.value == tag.value);
}

static int answer(rocprofiler_thread_id_t thread, rocprofiler_context_id_t id,
                  rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                  uint64_t internal, rocprofiler_user_data_t *external, void *data) {
    (void)thread, (void)id, (void)kind, (void)operation, (void)data;
    external->value = 2 * internal;
    return kind == ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH && is_mode("decline");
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
    uint64_t is_own_tag = kind == BUFFERED(KERNEL_DISPATCH) && (is_mode("own") || is_mode("record"));
    EXPECT(id < sizeof ids / sizeof *ids && !ids[id].is_retired);
    EXPECT(record->correlation_id.external.value == (2 * id | is_own_tag << 63));
    ids[id].is_seen = 1;
    ++*(kind == BUFFERED(KERNEL_DISPATCH) ? &kernels : kind == BUFFERED(MEMORY_COPY) ? &copies : &calls);
}

static void report(void) {
    fprintf(stderr, "%ld kernels, %ld copies, %ld calls not retired\n", kernels, copies, calls - retirements);
    EXPECT(calls > kernels);
}

static void subscribe(void) {
    rocprofiler_buffer_id_t buffer = new_buffer(1 << 16, 1 << 12, ROCPROFILER_BUFFER_POLICY_LOSSLESS);
    const int32_t enqueue = ROCPROFILER_KERNEL_DISPATCH_ENQUEUE;
    if (!is_mode("request")) call_back_kind(CALLBACKS(HIP_RUNTIME_API), tag_call);
    if (is_mode("request") || is_mode("decline")) {
        OK(rocprofiler_configure_external_correlation_id_request_service(context, NULL, 0, answer, NULL));
    } else if (!is_mode("push")) {
        OK(rocprofiler_configure_callback_tracing_service(context, CALLBACKS(KERNEL_DISPATCH), &enqueue, 1, tag_call, NULL));
    }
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
