#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <roctap/extension.h>
#include <roctap/settings.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Has roctap's host start the plugin before main, and after other tools in priority. */
const char roctap_plugin_info[] = "my-plugin";

static roctap_setting_value_t at_least = {.bytes = 0};

/* Writes to stderr. With fprintf, a closed pipe would kill the program, or fail its check of ferror. */
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    va_list arguments;
    va_start(arguments, format);
    int program_errno = errno;
    errno = 0;
    vdprintf(STDERR_FILENO, format, arguments);
    if (errno == EPIPE) sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    va_end(arguments);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = program_errno;
}

/* Runs on the calling thread, at the entry and the exit of each call that is subscribed to. */
static void on_call(rocprofiler_callback_tracing_record_t call, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    const rocprofiler_callback_tracing_hip_api_data_t *payload = call.payload;
    size_t size = payload->args.hipMalloc.size;
    if (call.phase == ROCPROFILER_CALLBACK_PHASE_ENTER && size >= at_least.bytes) say("my-plugin: %zu bytes\n", size);
}

/* The functions are looked up because AMD's host lacks them. */
static void read_settings(void) {
    __typeof__(roctap_get_setting) *get = dlsym(RTLD_DEFAULT, "roctap_get_setting");
    __typeof__(roctap_check_settings) *check = dlsym(RTLD_DEFAULT, "roctap_check_settings");
    if (get) get("my_plugin.at_least", ROCTAP_SETTING_SIZE, &at_least);
    if (check) check("my_plugin", (const char *const[]){"at_least", NULL});
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)finalize, (void)data;
    read_settings();
    rocprofiler_tracing_operation_t operations[] = {ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc};
    rocprofiler_context_id_t context = {0};
    rocprofiler_status_t status = rocprofiler_create_context(&context);
    if (!status)
        status = rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API,
                                                                operations, 1, on_call, NULL);
    if (!status) status = rocprofiler_start_context(context);
    if (status) say("my-plugin cannot start: %s\n", rocprofiler_get_status_string(status));
    return status ? -1 : 0;
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *version_text,
                                                           uint32_t priority, rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, NULL, NULL};
    (void)version, (void)version_text, (void)priority;
    id->name = "my-plugin";
    return &result;
}
