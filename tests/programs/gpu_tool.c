/* Takes agents, code objects, kernels and copies as other profilers do: names by callback and work
 * by buffer. Writes one line for each to the file "tool.log". */
#include "check.h"

typedef rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t kernel_symbol;
static FILE *out;
static const char *names[4096];

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *data) {
    (void)version, (void)data;
    for (size_t i = 0; i < count; i++) {
        const rocprofiler_agent_v0_t *agent = agents[i];
        int is_gpu = agent->type == ROCPROFILER_AGENT_TYPE_GPU;
        fprintf(out, "agent %lu %s %d", agent->id.handle, is_gpu ? agent->name : "cpu", agent->logical_node_type_id);
        if (is_gpu) {
            fprintf(out, " units %u memory %lu hsa %u hip %u", agent->cu_count, agent->mem_banks[0].size_in_bytes >> 30,
                    agent->runtime_visibility.hsa, agent->runtime_visibility.hip);
        }
        fputc('\n', out);
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

static void on_code_object(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)data;
    int is_load = record.phase == ROCPROFILER_CALLBACK_PHASE_LOAD;
    if (record.operation == ROCPROFILER_CODE_OBJECT_LOAD) {
        const rocprofiler_callback_tracing_code_object_load_data_t *object = record.payload;
        EXPECT(object->load_size && strstr(object->uri, "://") && user->value == (is_load ? 0 : object->code_object_id));
        user->value = object->code_object_id;
        fprintf(out, "%s on %lu\n", is_load ? "load" : "unload", object->agent_id.handle);
    } else if (is_load && record.operation == ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER) {
        const kernel_symbol *symbol = record.payload;
        EXPECT(symbol->kernel_id < 4096 && symbol->sgpr_count >= 16 && symbol->arch_vgpr_count >= 4);
        names[symbol->kernel_id] = symbol->kernel_name;
    }
}

static void on_buffer(rocprofiler_context_id_t context, rocprofiler_buffer_id_t buffer,
                      rocprofiler_record_header_t **headers, size_t count, void *data, uint64_t dropped) {
    (void)context, (void)buffer, (void)data;
    EXPECT(!dropped);
    for (size_t i = 0; i < count; i++) {
        if (headers[i]->kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) {
            const rocprofiler_buffer_tracing_kernel_dispatch_record_t *kernel = headers[i]->payload;
            EXPECT(kernel->correlation_id.internal && kernel->thread_id == (uint64_t)getpid());
            fprintf(out, "kernel %lu %lu %s\n", kernel->start_timestamp, kernel->end_timestamp,
                    names[kernel->dispatch_info.kernel_id]);
        } else {
            const rocprofiler_buffer_tracing_memory_copy_record_t *copy = headers[i]->payload;
            EXPECT(copy->correlation_id.internal && copy->start_timestamp && copy->start_timestamp <= copy->end_timestamp);
            fprintf(out, "copy %d from %lu to %lu %lu\n", copy->operation, copy->src_agent_id.handle,
                    copy->dst_agent_id.handle, copy->bytes);
        }
    }
}

static int initialize(rocprofiler_client_finalize_t quit, void *data) {
    rocprofiler_context_id_t context = {0};
    rocprofiler_buffer_id_t buffer;
    (void)quit, (void)data;
    EXPECT((out = fopen("tool.log", "w")));
    OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, sizeof(rocprofiler_agent_v0_t), NULL));
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, NULL, 0,
                                                      on_code_object, NULL));
    OK(rocprofiler_create_buffer(context, 1 << 20, 1 << 19, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, NULL, &buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, NULL, 0, buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, NULL, 0, buffer));
    return rocprofiler_start_context(context);
}

static void finalize(void *data) {
    (void)data;
    fputs("finalize\n", out);
    fclose(out);
}

TOOL(rocprofiler_configure, initialize, finalize)
