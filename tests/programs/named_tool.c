/* A tool that prints each step of its life under the name NAME.
 * PLUGIN, PRINT_ID, DECLINE, QUIT_IN_INITIALIZE and QUIT_IN_CALLBACK change what it does. */
#include "check.h"

#ifndef NAME
#define NAME "tool"
#endif
#ifndef CONFIGURE
#define CONFIGURE rocprofiler_configure
#endif
#ifdef PLUGIN
#include <roctap/extension.h>
const char roctap_plugin_info[] = NAME;
#endif

static rocprofiler_client_id_t *self;
static rocprofiler_client_finalize_t quit;

static void print_status(const char *step) {
    int initialized = 9, finalized = 9;
    OK(rocprofiler_is_initialized(&initialized) || rocprofiler_is_finalized(&finalized));
    printf("%s %s %d %d\n", NAME, step, initialized, finalized);
}

static void on_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    printf("%s %s\n", NAME, record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER ? "enter" : "exit");
#ifdef QUIT_IN_CALLBACK
    quit(*self);
    quit(*self);
#endif
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    rocprofiler_context_id_t context = {0};
    EXPECT(data == &self);
    quit = finalize;
    print_status("initialize");
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, NULL, 0,
                                                      on_call, NULL));
    OK(rocprofiler_start_context(context));
#ifdef QUIT_IN_INITIALIZE
    quit(*self);
    EXPECT(rocprofiler_start_context(context) == ROCPROFILER_STATUS_ERROR_FINALIZED);
#endif
    return 1; /* as one real tool does on success */
}

static void finalize(void *data) {
    EXPECT(data == &self);
    print_status("finalize");
}

rocprofiler_tool_configure_result_t *CONFIGURE(uint32_t version, const char *text, uint32_t priority,
                                               rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, &self};
    EXPECT(version == 10000 && !strcmp(text, "1.0.0") && id->size == 24);
    self = id;
    id->name = NAME;
    printf("%s configure %u\n", NAME, priority);
#ifdef PRINT_ID
    printf("%s: %u %s priority %u size %zu handle %u\n", NAME, version, text, priority, id->size, id->handle);
#endif
#ifdef DECLINE
    (void)result;
    return NULL;
#else
    return &result;
#endif
}
