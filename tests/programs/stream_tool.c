/* Prints the runtimes that start and the streams that come and go, and gives each kernel the stream
 * of the call that launched it, as AMD's own tracer does. */
#define _GNU_SOURCE
#include "one_tool.h"

static _Thread_local uint64_t current = UINT64_MAX;
static long kernels_on[8];

static void on_stream(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_hip_stream_data_t *stream = record.payload;
    uint64_t id = stream->stream_id.handle;
    (void)data;
    EXPECT(stream->size == sizeof *stream && !id == !stream->stream_value.ptr && id < 8);
    if (record.operation != ROCPROFILER_HIP_STREAM_SET) {
        EXPECT(record.phase == ROCPROFILER_CALLBACK_PHASE_NONE);
        fprintf(stderr, "%s %lu\n", record.operation == ROCPROFILER_HIP_STREAM_CREATE ? "create" : "destroy", id);
    } else if (IS_ENTER(record)) {
        user->value = current, current = id;
    } else {
        EXPECT(current == id);
        current = user->value;
    }
}

static void on_launch(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)record, (void)user, (void)data;
    EXPECT(current < 8);
}

static void on_kernel(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    if (IS_ENTER(record)) kernels_on[current < 8 ? current : 7]++;
}

static void on_runtime(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_runtime_initialization_data_t *runtime = record.payload;
    const char *name;
    (void)user, (void)data;
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    fprintf(stderr, "%s %lu\n", name, runtime->version);
}

static void subscribe(void) {
    const int32_t launch = HIP_ID(hipLaunchKernel);
    call_back_kind(CALLBACKS(HIP_STREAM), on_stream);
    call_back_kind(CALLBACKS(KERNEL_DISPATCH), on_kernel);
    call_back_kind(CALLBACKS(RUNTIME_INITIALIZATION), on_runtime);
    OK(rocprofiler_configure_callback_tracing_service(context, CALLBACKS(HIP_RUNTIME_API), &launch, 1, on_launch, NULL));
}

static void report(void) { fprintf(stderr, "kernels %ld %ld %ld\n", kernels_on[0], kernels_on[1], kernels_on[2]); }

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority,
                                                           rocprofiler_client_id_t *id) {
    set_up = subscribe, at_finalize = report;
    return configure(version, text, priority, id);
}
