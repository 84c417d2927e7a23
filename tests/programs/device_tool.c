/* Takes the services that concern the device, and prints a line for each callback and record.
 * SERVICES names them: "scratch", "memory", "frees" (memory with a filter), "symbols" or "families".
 * With LATE set, the tool joins only when the program calls join_late. */
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>

typedef rocprofiler_callback_tracing_record_t callback_record;
static rocprofiler_buffer_id_t buffer;
static const char *kernel_names[4096];
static uint64_t code_objects[4096], last_queue, hip_call;

static uint64_t now(void) {
    rocprofiler_timestamp_t ns = 0;
    OK(rocprofiler_get_timestamp(&ns));
    return ns;
}

static const char *phase_of(callback_record record) {
    return record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER ? "enter" : "exit";
}

static const char *operation_of(callback_record record) {
    const char *name = NULL;
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    return name;
}

/* The word that a tool keeps must get from each entry to its own exit. */
static void check_pairing(callback_record record, rocprofiler_user_data_t *user) {
    uint64_t word = record.correlation_id.internal << 8 | (uint64_t)record.operation;
    EXPECT(record.thread_id == (uint64_t)gettid());
    EXPECT(user->value == (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER ? 0 : word));
    user->value = word;
}

static void on_scratch(callback_record record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_scratch_memory_data_t *scratch = record.payload;
    (void)data;
    check_pairing(record, user);
    EXPECT(scratch->size == sizeof *scratch);
    /* The runtime lets the kernel go on before it reports the end, and a flush must wait for that. */
    if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT) usleep(20000);
    printf("callback %s %s event %u agent %lu queue %s flags %d packet %lu bytes %zu slots %zu\n", phase_of(record),
           operation_of(record), scratch->args_kind, scratch->agent_id.handle,
           !scratch->queue_id.handle ? "none" : scratch->queue_id.handle == last_queue ? "kernel's" : "other",
           scratch->flags, scratch->args.alloc_end.dispatch_id, scratch->args.alloc_end.size,
           scratch->args.alloc_end.num_slots);
}

static void on_kernel(callback_record record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_kernel_dispatch_data_t *kernel = record.payload;
    (void)user, (void)data;
    last_queue = kernel->dispatch_info.queue_id.handle;
}

static void on_hip(callback_record record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    hip_call = record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER ? record.correlation_id.internal : 0;
}

static void on_memory(callback_record record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_memory_allocation_data_t *memory = record.payload;
    (void)data;
    check_pairing(record, user);
    EXPECT(memory->size == sizeof *memory && record.correlation_id.internal);
    EXPECT(!memory->start_timestamp == (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER));
    EXPECT(memory->start_timestamp <= memory->end_timestamp && memory->end_timestamp <= now());
    printf("callback %s %s agent %lu at %#lx bytes %lu%s\n", phase_of(record), operation_of(record),
           memory->agent_id.handle, memory->address.handle, memory->allocation_size,
           record.correlation_id.internal == hip_call ? " in a HIP call" : "");
}

static void on_code_object(callback_record record, rocprofiler_user_data_t *user, void *data) {
    int is_load = record.phase == ROCPROFILER_CALLBACK_PHASE_LOAD;
    (void)user, (void)data;
    if (record.operation == ROCPROFILER_CODE_OBJECT_LOAD) {
        const rocprofiler_callback_tracing_code_object_load_data_t *object = record.payload;
        EXPECT(object->code_object_id < 4096);
        code_objects[object->code_object_id] = is_load ? object->agent_id.handle : 0;
    } else if (record.operation == ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER) {
        const rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *kernel = record.payload;
        /* Tools flush when a code object goes, and forget the names after that. */
        EXPECT(kernel->kernel_id < 4096 && !code_objects[kernel->code_object_id] == !is_load);
        kernel_names[kernel->kernel_id] = kernel->kernel_name;
    } else {
        static uint64_t last_id;
        const rocprofiler_callback_tracing_code_object_host_kernel_symbol_register_data_t *host = record.payload;
        Dl_info found;
        EXPECT(is_load && host->size == sizeof *host && host->host_function_id > last_id && host->modules.ptr);
        EXPECT(host->thread_limit == UINT32_MAX && !host->grid_dims.x && !host->workgroup_size);
        EXPECT(dladdr(host->host_function.ptr, &found));
        last_id = host->host_function_id;
        printf("symbol %s in %s is %s on %lu\n", host->device_function, strrchr(found.dli_fname, '/') + 1,
               kernel_names[host->kernel_id], code_objects[host->code_object_id]);
    }
}

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *data) {
    (void)version, (void)data;
    for (size_t i = 0; i < count; i++) printf("family %u\n", ((const rocprofiler_agent_v0_t *)agents[i])->family_id);
    return ROCPROFILER_STATUS_SUCCESS;
}

static void on_buffer(rocprofiler_context_id_t context, rocprofiler_buffer_id_t id,
                      rocprofiler_record_header_t **headers, size_t count, void *data, uint64_t dropped) {
    (void)context, (void)id, (void)data;
    EXPECT(!dropped);
    for (size_t i = 0; i < count; i++) {
        const rocprofiler_buffer_tracing_scratch_memory_record_t *scratch = headers[i]->payload;
        const rocprofiler_buffer_tracing_memory_allocation_record_t *memory = headers[i]->payload;
        const char *name = NULL;
        OK(rocprofiler_query_buffer_tracing_kind_operation_name(headers[i]->kind, scratch->operation, &name, NULL));
        EXPECT(scratch->kind == headers[i]->kind);
        if (scratch->kind == ROCPROFILER_BUFFER_TRACING_SCRATCH_MEMORY) {
            EXPECT(scratch->size == sizeof *scratch && scratch->thread_id && scratch->start_timestamp);
            EXPECT(scratch->start_timestamp <= scratch->end_timestamp && scratch->end_timestamp <= now());
            EXPECT(!last_queue || scratch->queue_id.handle == last_queue);
            printf("record %s agent %lu flags %d bytes %lu\n", name, scratch->agent_id.handle, scratch->flags,
                   scratch->allocation_size);
        } else {
            EXPECT(memory->size == sizeof *memory && memory->correlation_id.internal && memory->start_timestamp);
            EXPECT(memory->thread_id && memory->start_timestamp <= memory->end_timestamp);
            printf("record %s agent %lu at %#lx bytes %lu\n", name, memory->agent_id.handle, memory->address.handle,
                   memory->allocation_size);
        }
    }
}

#define CALLBACK(kind, function) \
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_##kind, only, !!only, function, NULL))
#define BUFFER(kind) \
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_##kind, only, !!only, buffer))

static int initialize(rocprofiler_client_finalize_t quit, void *data) {
    rocprofiler_context_id_t context = {0};
    rocprofiler_tracing_operation_t frees = ROCPROFILER_MEMORY_ALLOCATION_FREE, *only = NULL;
    const char *services = getenv("SERVICES");
    (void)quit, (void)data;
    EXPECT(services);
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_create_buffer(context, 1 << 20, 1 << 20, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, NULL, &buffer));
    if (strstr(services, "families")) {
        OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, sizeof(rocprofiler_agent_v0_t), NULL));
    }
    if (strstr(services, "symbols")) CALLBACK(CODE_OBJECT, on_code_object);
    if (strstr(services, "scratch")) {
        CALLBACK(KERNEL_DISPATCH, on_kernel);
        CALLBACK(SCRATCH_MEMORY, on_scratch);
        BUFFER(SCRATCH_MEMORY);
    }
    if (strstr(services, "memory")) CALLBACK(HIP_RUNTIME_API, on_hip);
    if (strstr(services, "frees")) only = &frees;
    if (strstr(services, "memory") || only) {
        CALLBACK(MEMORY_ALLOCATION, on_memory);
        BUFFER(MEMORY_ALLOCATION);
    }
    return rocprofiler_start_context(context);
}

static TOOL(configure, initialize, NULL)

__attribute__((constructor)) static void join_early(void) {
    if (!getenv("LATE")) OK(rocprofiler_force_configure(configure));
}

void join_late(void) {
    if (getenv("LATE")) OK(rocprofiler_force_configure(configure));
}

void flush_records(void) {
    OK(rocprofiler_flush_buffer(buffer));
}
