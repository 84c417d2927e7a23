/* Reports each kernel that runs for longer than slow_kernels.threshold, which is 10 ms by default. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <roctap/extension.h>
#include <roctap/settings.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char roctap_plugin_info[] = "slow-kernels";

static roctap_setting_value_t threshold = {.ns = 10 * 1000 * 1000};

/* A kernel's record has only its id. The list only grows, so any thread can read it with no lock. */
typedef struct symbol {
    struct symbol *next;
    uint64_t id;
    char name[];
} symbol;
static _Atomic(symbol *) symbols;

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

static void on_symbol(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    const rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *loaded = record.payload;
    if (record.phase != ROCPROFILER_CALLBACK_PHASE_LOAD) return;
    symbol *entry = malloc(sizeof *entry + strlen(loaded->kernel_name) + 1);
    if (!entry) return;
    entry->id = loaded->kernel_id;
    strcpy(entry->name, loaded->kernel_name);
    entry->next = symbols;
    while (!atomic_compare_exchange_weak(&symbols, &entry->next, entry)) continue;
}

static void on_kernel(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    const rocprofiler_callback_tracing_kernel_dispatch_data_t *kernel = record.payload;
    uint64_t ns = kernel->end_timestamp - kernel->start_timestamp;
    if (ns <= threshold.ns) return;
    const symbol *found = symbols;
    while (found && found->id != kernel->dispatch_info.kernel_id) found = found->next;
    say("slow-kernels: %s took %.3f ms\n", found ? found->name : "a kernel", ns / 1e6);
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)finalize, (void)data;
    /* Looked up, because AMD's host has no settings. */
    __typeof__(roctap_get_setting) *get = dlsym(RTLD_DEFAULT, "roctap_get_setting");
    __typeof__(roctap_check_settings) *check = dlsym(RTLD_DEFAULT, "roctap_check_settings");
    if (get) get("slow_kernels.threshold", ROCTAP_SETTING_DURATION, &threshold);
    if (check) check("slow_kernels", (const char *const[]){"threshold", NULL});

    rocprofiler_tracing_operation_t load = ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER;
    rocprofiler_tracing_operation_t end = ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
    rocprofiler_context_id_t context = {0};
    rocprofiler_status_t status = rocprofiler_create_context(&context);
    if (!status)
        status = rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
                                                                &load, 1, on_symbol, NULL);
    if (!status)
        status = rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH,
                                                                &end, 1, on_kernel, NULL);
    if (!status) status = rocprofiler_start_context(context);
    if (status) say("slow-kernels cannot start: %s\n", rocprofiler_get_status_string(status));
    return status ? -1 : 0;
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *version_text,
                                                           uint32_t priority, rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, NULL, NULL};
    (void)version, (void)version_text, (void)priority;
    id->name = "slow-kernels";
    return &result;
}
