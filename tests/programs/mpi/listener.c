/* A plugin that prints what roctap/mpi.h tells it. */
#include <inttypes.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <roctap/extension.h>
#include <roctap/mpi.h>
#include <stdio.h>

const char roctap_plugin_info[] = "listener";

static void print(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *word, void *data) {
    const char *kind, *name;
    const roctap_mpi_call_t *call = record.payload;
    const roctap_mpi_communicator_t *it = record.payload;
    const roctap_mpi_step_t *step = record.payload;
    (void)word, (void)data;
    if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) return;
    rocprofiler_query_callback_tracing_kind_name(record.kind, &kind, NULL);
    rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL);
    printf("%s %s ", kind, name);
    if (record.kind == ROCTAP_CALLBACK_TRACING_MPI_API) {
        printf("%d: %u arguments, result %d\n", call->size == sizeof *call, call->argument_count, call->result);
    } else if (record.operation <= ROCTAP_MPI_COMMUNICATOR) {
        printf("%d: id %" PRIu64 ", %u of %u\n", it->size == sizeof *it, it->id, it->rank, it->local_size);
    } else {
        printf("%d: number %" PRIu64 ", tag %u, bytes %" PRIu64 " %" PRIu64 ", all %d, message %u\n",
               step->size == sizeof *step, step->number, step->tag, step->sent_bytes,
               step->received_bytes, step->pattern == ROCTAP_MPI_ALL, step->has_message);
    }
}

static int initialize(rocprofiler_client_finalize_t end, void *data) {
    const rocprofiler_callback_tracing_kind_t calls = ROCTAP_CALLBACK_TRACING_MPI_API;
    const rocprofiler_callback_tracing_kind_t events = ROCTAP_CALLBACK_TRACING_MPI_EVENT;
    rocprofiler_context_id_t context = {0};
    (void)end;
    return rocprofiler_create_context(&context) ||
           rocprofiler_configure_callback_tracing_service(context, calls, NULL, 0, print, data) ||
           rocprofiler_configure_callback_tracing_service(context, events, NULL, 0, print, data) ||
           rocprofiler_start_context(context);
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text,
                                                           uint32_t priority, rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, NULL, NULL};
    (void)version, (void)text, (void)priority, (void)id;
    return &result;
}
