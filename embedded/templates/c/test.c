/* Loads the plugin that its argument names, plays the host and the program, and checks what the
 * plugin writes to stderr. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <roctap/settings.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct {
    rocprofiler_callback_tracing_cb_t callback;
    void *data;
    int is_started;
} on_malloc;

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t *context) {
    context->handle = 1;
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context) {
    on_malloc.is_started = context.handle == 1;
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_callback_tracing_kind_t kind,
    const rocprofiler_tracing_operation_t *operations, size_t count, rocprofiler_callback_tracing_cb_t callback,
    void *data) {
    (void)context;
    int is_wanted = count == 0;
    for (size_t i = 0; i < count; i++) is_wanted |= operations[i] == ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc;
    if (kind == ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API && is_wanted) {
        on_malloc.callback = callback;
        on_malloc.data = data;
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

const char *rocprofiler_get_status_string(rocprofiler_status_t status) { return status ? "failure" : "success"; }

rocprofiler_status_t roctap_get_setting(const char *key, roctap_setting_type_t type, roctap_setting_value_t *value) {
    if (strcmp(key, "my_plugin.at_least") || type != ROCTAP_SETTING_SIZE) return ROCPROFILER_STATUS_ERROR_NOT_AVAILABLE;
    value->bytes = 4096;
    return ROCPROFILER_STATUS_SUCCESS;
}

static void call_malloc(size_t size) {
    rocprofiler_callback_tracing_hip_api_data_t payload = {.size = sizeof payload, .args.hipMalloc.size = size};
    rocprofiler_callback_tracing_record_t call = {.kind = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API,
                                                  .operation = ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc,
                                                  .phase = ROCPROFILER_CALLBACK_PHASE_ENTER,
                                                  .payload = &payload};
    rocprofiler_user_data_t user = {0};
    if (!on_malloc.is_started || !on_malloc.callback) return;
    on_malloc.callback(call, &user, on_malloc.data);
    call.phase = ROCPROFILER_CALLBACK_PHASE_EXIT;
    on_malloc.callback(call, &user, on_malloc.data);
}

int main(int argc, char **argv) {
    void *plugin = dlopen(argc > 1 ? argv[1] : NULL, RTLD_NOW);
    rocprofiler_configure_func_t configure = plugin ? dlsym(plugin, "rocprofiler_configure") : NULL;
    if (!configure) return printf("FAILED: %s\n", dlerror()), 1;
    FILE *log = tmpfile();
    if (!log) return perror("FAILED: tmpfile"), 1;
    dup2(fileno(log), STDERR_FILENO);

    rocprofiler_client_id_t id = {.size = sizeof id};
    const rocprofiler_tool_configure_result_t *tool = configure(10000, "1.0.0", 0, &id);
    tool->initialize(NULL, tool->tool_data);
    call_malloc(4095);
    call_malloc(4096);
    if (tool->finalize) tool->finalize(tool->tool_data);

    const char *expected = "my-plugin: 4096 bytes\n";
    char said[4096];
    rewind(log);
    said[fread(said, 1, sizeof said - 1, log)] = '\0';
    fclose(log);
    if (strcmp(said, expected)) return printf("FAILED: expected\n%sbut the plugin said\n%s", expected, said), 1;
    puts("ok");
    return 0;
}
