/* A tool that asks for what the host lacks, and then traces a call in the same context. */
#include "check.h"

#define REFUSED(call) EXPECT((call) == ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED)

static int calls;

static int runtime(void **pointer, size_t size) { return pointer || size; }

static void on_call(rocprofiler_callback_tracing_record_t call, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    calls += call.phase == ROCPROFILER_CALLBACK_PHASE_EXIT;
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    rocprofiler_context_id_t context = {0};
    rocprofiler_agent_id_t agent = {1};
    rocprofiler_counter_config_id_t config = {77};
    rocprofiler_thread_trace_decoder_id_t decoder = {77};
    (void)finalize, (void)data;
    OK(rocprofiler_create_context(&context));
    REFUSED(rocprofiler_create_counter_config(agent, NULL, 0, &config));
    REFUSED(rocprofiler_configure_callback_dispatch_counting_service(context, NULL, NULL, NULL, NULL));
    REFUSED(rocprofiler_configure_pc_sampling_service(context, agent, ROCPROFILER_PC_SAMPLING_METHOD_HOST_TRAP,
                                                      ROCPROFILER_PC_SAMPLING_UNIT_TIME, 1,
                                                      (rocprofiler_buffer_id_t){0}, 0));
    EXPECT(!rocprofiler_get_pc_sampling_instruction_type_name(ROCPROFILER_PC_SAMPLING_INSTRUCTION_TYPE_VALU));
    REFUSED(rocprofiler_thread_trace_decoder_create(&decoder, "."));
    rocprofiler_thread_trace_decoder_destroy(decoder);
    EXPECT(config.handle == 77 && decoder.handle == 77);

    int initialized = 77, finalized = 77;
    EXPECT(!rocprofiler_ompt_start_tool(201811, "any") && !rocprofiler_ompt_start_tool(201811, "any"));
    OK(rocprofiler_ompt_is_initialized(&initialized));
    OK(rocprofiler_ompt_is_finalized(&finalized));
    EXPECT(initialized == 0 && finalized == 0);
    EXPECT(rocprofiler_ompt_is_initialized(NULL) == ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT);

    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, NULL, 0,
                                                      on_call, NULL));
    return rocprofiler_start_context(context);
}

static TOOL(configure, initialize, NULL)

int main(void) {
    static hip_table table;
    OK(rocprofiler_force_configure(configure));
    OK(register_hip_table(&table, runtime));
    table.slots[HIP_ID(hipMalloc)](NULL, 0);
    printf("%d traced\n", calls);
    return 0;
}
