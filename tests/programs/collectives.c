/* Checks RCCL calls and their arguments, on a stand-in table with the published layout. */
#define _GNU_SOURCE
#include "one_tool.h"

typedef int (*all_reduce)(const void *, void *, size_t, int, int, void *, void *);
static struct {
    uint64_t size;
    all_reduce volatile slots[ROCPROFILER_RCCL_API_ID_LAST];
} rccl = {sizeof rccl, {0}};

static int reduce(const void *from, void *to, size_t count, int type, int operation, void *communicator, void *stream) {
    (void)from, (void)to, (void)type, (void)operation, (void)communicator, (void)stream;
    CALL(hipMalloc, 0);
    return count == 0;
}

static int print_argument(rocprofiler_callback_tracing_kind_t kind, int32_t operation, uint32_t number,
                          const void *address, int32_t indirection, const char *type, const char *name, const char *text,
                          int32_t dereferences, void *data) {
    (void)kind, (void)operation, (void)number, (void)address, (void)indirection, (void)type, (void)dereferences, (void)data;
    if (!strcmp(name, "count") || !strcmp(name, "sendbuff")) printf(" %s=%s", name, text);
    return 0;
}

static void print_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_rccl_api_data_t *call = record.payload;
    (void)user, (void)data;
    if (IS_ENTER(record)) return;
    printf("call %lu in %lu", record.correlation_id.internal, record.correlation_id.ancestor);
    if (record.kind == CALLBACKS(RCCL_API)) {
        OK(rocprofiler_iterate_callback_tracing_kind_operation_args(record, print_argument, 1, NULL));
        printf(", type %d on %p gave %d, tag %lu", call->args.ncclAllReduce.datatype, (void *)call->args.ncclAllReduce.stream,
               (int)call->retval.ncclResult_t_retval, record.correlation_id.external.value);
    }
    puts("");
}

static int answer(rocprofiler_thread_id_t thread, rocprofiler_context_id_t id,
                  rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                  uint64_t internal, rocprofiler_user_data_t *external, void *data) {
    (void)thread, (void)id, (void)operation, (void)internal, (void)data;
    external->value = kind == ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_RCCL_API ? 55 : 0;
    return 0;
}

static void print_record(uint32_t kind, const void *payload) {
    const rocprofiler_buffer_tracing_rccl_api_record_t *record = payload;
    EXPECT(kind == BUFFERED(RCCL_API) && record->operation == ROCPROFILER_RCCL_API_ID_ncclAllReduce);
    printf("record %lu\n", record->correlation_id.internal);
}

static void with_rccl(void) {
    call_back_kind(CALLBACKS(RCCL_API), print_call);
    call_back_kind(CALLBACKS(HIP_RUNTIME_API), print_call);
    buffer_kind(new_buffer(4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS), BUFFERED(RCCL_API));
    OK(rocprofiler_configure_external_correlation_id_request_service(context, NULL, 0, answer, NULL));
}

static void reduced(void) {
    void *tables[] = {&rccl};
    rccl.slots[ROCPROFILER_RCCL_API_ID_ncclAllReduce] = reduce;
    on_buffered = print_record;
    start(with_rccl);
    OK(rocprofiler_set_api_table("rccl", 0, 0, tables, 1));
    OK(rccl.slots[ROCPROFILER_RCCL_API_ID_ncclAllReduce]((void *)0x1000, NULL, 4096, 7, 0, NULL, (void *)0xabc));
    EXPECT(rccl.slots[ROCPROFILER_RCCL_API_ID_ncclAllReduce]((void *)0x2000, NULL, 0, 2, 0, NULL, (void *)0xdef) == 1);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"reduced", reduced});
    return 0;
}
