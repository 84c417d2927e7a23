/* The profiler inside a framework, with the habit of a real one that the variable HABIT names.
 * Unless the habit says otherwise, it forces its configuration from a constructor. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>

#define STATUS(name) ROCPROFILER_STATUS_ERROR_##name
#define CALLS ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    const char *name;
    void (*at_load)(void), (*set_up)(void), (*between)(void), (*after)(void), (*at_end)(void);
    /* Whether the host is to find it by its symbol. */
    int is_exported;
    int initialize_result;
} habit;

static habit chosen;
static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static const char *kernel_names[4096];

static void run(void (*step)(void)) {
    if (step) step();
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)finalize, (void)data;
    OK(rocprofiler_create_context(&context));
    chosen.set_up();
    OK(rocprofiler_start_context(context));
    return chosen.initialize_result;
}

static void finalize(void *data) {
    (void)data;
    run(chosen.at_end);
    puts("finalized");
}

static TOOL(configure, initialize, finalize)

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority,
                                                           rocprofiler_client_id_t *id) {
    return chosen.is_exported && priority == 0 ? configure(version, text, priority, id) : NULL;
}

void client_between_kernels(void) { run(chosen.between); }
void client_after_kernels(void) { run(chosen.after); }

static void force_with(rocprofiler_configure_func_t function) {
    int before = 9;
    OK(rocprofiler_is_initialized(&before) || rocprofiler_force_configure(function));
    printf("forced while is_initialized gave %d\n", before);
}

static void force(void) { force_with(configure); }
static void force_null(void) { force_with(NULL); }
static void force_quietly(void) { OK(rocprofiler_force_configure(configure)); }
static void wait_to_be_found(void) {}

/* Kernels: agents from the list, names by callback, and dispatches by buffer. */

static uint32_t gpus[8];
static size_t gpu_count;

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *data) {
    (void)version, (void)data;
    gpu_count = 0;
    for (size_t i = 0; i < count; i++) {
        const rocprofiler_agent_v0_t *agent = agents[i];
        if (agent->type == ROCPROFILER_AGENT_TYPE_GPU) gpus[gpu_count++] = (uint32_t)agent->id.handle;
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

static void list_agents(void) {
    OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, sizeof(rocprofiler_agent_v0_t), NULL));
}

static void on_symbol(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    const rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *symbol = record.payload;
    (void)user, (void)data;
    if (record.operation == ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER &&
        record.phase == ROCPROFILER_CALLBACK_PHASE_LOAD) {
        EXPECT(symbol->kernel_id < COUNT(kernel_names));
        kernel_names[symbol->kernel_id] = strdup(symbol->kernel_name);
    }
}

static void print_kernel(const rocprofiler_buffer_tracing_kernel_dispatch_record_t *kernel) {
    size_t gpu = 0;
    while (gpu < gpu_count && gpus[gpu] != kernel->dispatch_info.agent_id.handle) gpu++;
    printf("%s on GPU %zu of %zu for %lu ns\n", kernel_names[kernel->dispatch_info.kernel_id], gpu, gpu_count,
           kernel->end_timestamp - kernel->start_timestamp);
}

static void print_call(const rocprofiler_buffer_tracing_hip_api_record_t *call) {
    const char *name;
    OK(rocprofiler_query_buffer_tracing_kind_operation_name(call->kind, call->operation, &name, NULL));
    printf("%s on %s thread\n", name, call->thread_id == (uint64_t)getpid() ? "this process's" : "another");
}

static void on_buffer(rocprofiler_context_id_t from, rocprofiler_buffer_id_t id, rocprofiler_record_header_t **headers,
                      size_t count, void *data, uint64_t dropped) {
    (void)from, (void)id, (void)data;
    EXPECT(!dropped);
    /* A flush that did not wait for this would return first. */
    usleep(20000);
    for (size_t i = 0; i < count; i++) {
        if (headers[i]->kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) print_kernel(headers[i]->payload);
        else print_call(headers[i]->payload);
    }
}

/* It never fills, so only a flush or the end delivers it. */
static void create_buffer(void) {
    rocprofiler_callback_thread_t thread;
    OK(rocprofiler_create_buffer(context, 1 << 20, 1 << 19, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, NULL, &buffer));
    OK(rocprofiler_create_callback_thread(&thread) || rocprofiler_assign_callback_thread(buffer, thread));
}

static void trace_kernels(void) {
    list_agents();
    create_buffer();
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, NULL, 0, on_symbol, NULL));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, NULL, 0, buffer));
}

static void buffer_calls(void) {
    const rocprofiler_tracing_operation_t operations[] = {HIP_ID(hipMalloc), HIP_ID(hipGetErrorName)};
    create_buffer();
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, operations,
                                                    COUNT(operations), buffer));
}

static void flush(void) {
    OK(rocprofiler_flush_buffer(buffer));
    puts("flushed");
}

static void print_handles(void) {
    for (size_t i = 0; i < gpu_count; i++) printf("handle %u\n", gpus[i]);
}

/* Calls back from the finalizer, and from a thread that the finalizer waits for. */

static void *use_host(void *unused) {
    rocprofiler_timestamp_t now;
    int is_active = 9;
    (void)rocprofiler_stop_context(context);
    EXPECT(!rocprofiler_context_is_active(context, &is_active) && !is_active);
    OK(rocprofiler_get_timestamp(&now));
    list_agents();
    flush();
    return unused;
}

static void call_back(void) {
    pthread_t thread;
    use_host(NULL);
    OK(pthread_create(&thread, NULL, use_host, NULL) || pthread_join(thread, NULL));
}

/* Arguments. */

static void trace_calls(rocprofiler_callback_tracing_cb_t callback) {
    const rocprofiler_tracing_operation_t operations[] = {HIP_ID(hipMalloc), HIP_ID(hipLaunchKernel), HIP_ID(hipSetDevice)};
    OK(rocprofiler_configure_callback_tracing_service(context, CALLS, operations, COUNT(operations), callback, NULL));
}

/* A tool built with AMD's headers has these offsets compiled in, whatever ours say. */
#define AT(type, offset) (*(const type *)((const char *)record.payload + (offset)))

static void read_union(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    if (record.phase != ROCPROFILER_CALLBACK_PHASE_EXIT) return;
    EXPECT(AT(uint64_t, 0) == 120);
    if (record.operation == HIP_ID(hipMalloc)) {
        EXPECT(*AT(uintptr_t *, 8));
        printf("allocate %lu", AT(uint64_t, 16));
    } else if (record.operation == HIP_ID(hipSetDevice)) {
        printf("device %d", AT(int, 8));
    } else {
        printf("launch %u,%u,%u of %u,%u,%u with %u and %lu shared", AT(uint32_t, 16), AT(uint32_t, 20), AT(uint32_t, 24),
               AT(uint32_t, 28), AT(uint32_t, 32), AT(uint32_t, 36), **AT(unsigned *const *, 40), AT(uint64_t, 48));
    }
    printf(" gave %d\n", AT(int, 96));
}

static int on_argument(rocprofiler_callback_tracing_kind_t kind, rocprofiler_tracing_operation_t operation, uint32_t number,
                       const void *address, int32_t indirections, const char *type, const char *name, const char *text,
                       int32_t dereferences, void *data) {
    (void)kind, (void)operation, (void)indirections, (void)dereferences, (void)data;
    EXPECT(address && *type && *text);
    if (!strcmp(name, "size") || !strcmp(name, "sharedMemBytes")) {
        printf("%u %s is %zu, as text %s\n", number, name, *(const size_t *)address, text);
    } else if (!strcmp(name, "numBlocks") || !strcmp(name, "dimBlocks")) {
        const rocprofiler_dim3_t *size = address;
        EXPECT(strstr(type, "dim3"));
        printf("%u %s is %u,%u,%u\n", number, name, size->x, size->y, size->z);
    }
    return 0;
}

static void iterate(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER)
        OK(rocprofiler_iterate_callback_tracing_kind_operation_args(record, on_argument, 1, NULL));
}

static void trace_by_union(void) { trace_calls(read_union); }
static void trace_by_iteration(void) { trace_calls(iterate); }

/* Requests that a host of 1.0 cannot meet. */

static void ask_for_newer_kinds(void) {
    const char *name;
    trace_kernels();
    for (int beyond = 0; beyond < 100; beyond++) {
        int called = ROCPROFILER_CALLBACK_TRACING_LAST + beyond, buffered = ROCPROFILER_BUFFER_TRACING_LAST + beyond;
        EXPECT(rocprofiler_configure_callback_tracing_service(context, called, NULL, 0, on_symbol, NULL) == STATUS(KIND_NOT_FOUND));
        EXPECT(rocprofiler_configure_buffer_tracing_service(context, buffered, NULL, 0, buffer) == STATUS(KIND_NOT_FOUND));
        EXPECT(rocprofiler_query_callback_tracing_kind_name(called, &name, NULL) == STATUS(KIND_NOT_FOUND));
        EXPECT(rocprofiler_query_buffer_tracing_kind_name(buffered, &name, NULL) == STATUS(KIND_NOT_FOUND));
    }
}

static rocprofiler_context_id_t idle;

static void stop_idle(void) {
    int is_active = 9;
    (void)rocprofiler_stop_context(idle);
    EXPECT(!rocprofiler_context_is_active(idle, &is_active) && !is_active);
}

static void with_idle_context(void) {
    trace_kernels();
    OK(rocprofiler_create_context(&idle));
    OK(rocprofiler_configure_callback_tracing_service(idle, CALLS, (int32_t[]){HIP_ID(hipSetDevice)}, 1, read_union, NULL));
    stop_idle();
}

static void stop_then_start_idle(void) {
    stop_idle(), stop_idle();
    OK(rocprofiler_start_context(idle));
}

static rocprofiler_status_t on_counters(rocprofiler_agent_id_t agent, rocprofiler_counter_id_t *ids, size_t count, void *data) {
    (void)agent, (void)ids, (void)data;
    printf("%zu counters\n", count);
    return ROCPROFILER_STATUS_SUCCESS;
}

/* The variable SYMBOLS has the names. */
static void resolve_everything(void) {
    void *host = dlopen("librocprofiler-sdk.so.1", RTLD_NOW);
    const char *list = getenv("SYMBOLS");
    EXPECT(host && list);
    char *names = strdup(list), *rest;
    for (const char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        if (!dlsym(host, name)) printf("no %s\n", name);
    free(names);
    force_quietly();
}

static void ask_for_counters(void) {
    trace_kernels();
    EXPECT(rocprofiler_iterate_agent_supported_counters((rocprofiler_agent_id_t){gpus[0]}, on_counters, NULL) == STATUS(NOT_IMPLEMENTED));
}

static const habit habits[] = {
    {.name = "kernels"},
    {"force_early", .at_load = force},
    {"force_late", .at_load = wait_to_be_found, .between = force},
    {"force_null", .at_load = force_null, .between = force_null, .is_exported = 1},
    {"first_or_nothing", .at_load = wait_to_be_found, .is_exported = 1},
    {"non_zero", .initialize_result = 1},
    {"negative", .initialize_result = -1},
    {"call_back", .at_end = call_back},
    {"union", .set_up = trace_by_union},
    {"newer_kinds", .set_up = ask_for_newer_kinds},
    {"iterate", .set_up = trace_by_iteration},
    {"stop_unstarted", .set_up = with_idle_context, .between = stop_then_start_idle},
    {"short_handles", .after = print_handles},
    {"flush", .between = flush, .after = flush},
    {"resolve", .at_load = resolve_everything, .set_up = ask_for_counters},
    {"calls", .set_up = buffer_calls},
};

__attribute__((constructor)) static void load(void) {
    const char *name = getenv("HABIT");
    for (size_t i = 0; name && i < COUNT(habits); i++)
        if (!strcmp(habits[i].name, name)) chosen = habits[i];
    EXPECT(chosen.name);
    if (!chosen.set_up) chosen.set_up = trace_kernels;
    (chosen.at_load ? chosen.at_load : force_quietly)();
}
