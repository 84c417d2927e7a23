/* Checks how HIP streams are numbered, on a stand-in table whose streams all have one address. */
#define _GNU_SOURCE
#include "one_tool.h"

static int create(void **stream, size_t status) {
    *stream = &table;
    return (int)status;
}

static void print_stream(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_hip_stream_data_t *stream = record.payload;
    const char *name;
    (void)user, (void)data;
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    printf("%s %lu, phase %d\n", name, stream->stream_id.handle, record.phase);
}

static void with_streams(void) { call_back_kind(CALLBACKS(HIP_STREAM), print_stream); }

/* What a program leaves in the place for a new stream. */
static char unset;

static int fake_hip(void **first, size_t status) { return first && *first == &unset ? create(first, status) : 0; }

static void create_stream(size_t status) {
    void *stream = &unset;
    table.slots[HIP_ID(hipStreamCreateWithFlags)](&stream, status);
}

static void numbered(void) {
    static void *older;
    set_up = with_streams;
    OK(rocprofiler_force_configure(configure) || register_hip_table(&table, fake_hip));
    create_stream(2); /* fails */
    create_stream(0);
    table.slots[HIP_ID(hipStreamDestroy)]((void **)&table, 0);
    OK(rocprofiler_stop_context(context));
    create_stream(0);
    OK(rocprofiler_start_context(context));
    table.slots[HIP_ID(hipEventRecord)](NULL, (size_t)&table);
    table.slots[HIP_ID(hipStreamQuery)](&older, 0);
    table.slots[HIP_ID(hipStreamQuery)](NULL, 0);
    CALL(hipMalloc, 0);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"numbered", numbered});
    return 0;
}
