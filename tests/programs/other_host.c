/* With LIBRARY, a host that is not roctap's: it has no settings, a longer HIP table and a larger
 * payload, and does not keep errno. Without, a program that opens it locally and has it run a plugin. */
#include "check.h"

#include <dlfcn.h>
#include <errno.h>

#ifdef LIBRARY
static rocprofiler_callback_tracing_cb_t on_hip;
static void *hip_data;

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t *context) {
    context->handle = 5;
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context) {
    printf("start %d\n", (int)context.handle);
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_stop_context(rocprofiler_context_id_t context) {
    printf("stop %d\n", (int)context.handle);
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_callback_tracing_kind_t kind,
    const rocprofiler_tracing_operation_t *operations, size_t count, rocprofiler_callback_tracing_cb_t callback,
    void *data) {
    int is_hip = kind == ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;
    EXPECT(context.handle == 5 && (!is_hip || operations[0] == HIP_ID(hipMalloc)));
    printf("subscribe to %zu of %s\n", count, is_hip ? "HIP" : "another");
    if (is_hip) on_hip = callback, hip_data = data;
    return ROCPROFILER_STATUS_SUCCESS;
}

static void finalize_client(rocprofiler_client_id_t id) { (void)id; }

static void call(rocprofiler_tracing_operation_t operation) {
    void *allocated = (void *)0x5000;
    struct {
        uint64_t size, args[20], retval[3];
    } payload = {sizeof payload, {(uint64_t)&allocated, 5}, {2}};
    rocprofiler_callback_tracing_record_t record = {
        .kind = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, .operation = operation, .payload = &payload};
    rocprofiler_user_data_t user = {0};
    errno = EDOM;
    for (record.phase = ROCPROFILER_CALLBACK_PHASE_ENTER; record.phase <= ROCPROFILER_CALLBACK_PHASE_EXIT; record.phase++)
        on_hip(record, &user, hip_data);
    EXPECT(errno == EDOM);
}

void run(const char *path) {
    rocprofiler_configure_func_t configure = dlsym(dlopen(path, RTLD_NOW), "rocprofiler_configure");
    rocprofiler_client_id_t id = {.size = sizeof id};
    const rocprofiler_tool_configure_result_t *tool = configure(10000, "1.0.0", 0, &id);
    EXPECT(!configure(10000, "1.0.0", 1, &id));
    puts(id.name);
    EXPECT(!tool->initialize(finalize_client, tool->tool_data) && !dlerror());
    call(HIP_ID(LAST));
    call(HIP_ID(hipMalloc));
    call(HIP_ID(hipMalloc));
    tool->finalize(tool->tool_data);
    call(HIP_ID(hipMalloc));
    tool->finalize(tool->tool_data);
}
#else
int main(int argc, char **argv) {
    EXPECT(argc == 3);
    void (*run)(const char *) = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "run");
    run(argv[2]);
    return 0;
}
#endif
