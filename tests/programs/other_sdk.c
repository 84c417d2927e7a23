/* Stands in for another rocprofiler-sdk, which starts when it is given a table or a tool. */
#include "check.h"

static int has_started;

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count) {
    (void)name, (void)version, (void)instance, (void)tables, (void)count;
    has_started = 1;
    return 0;
}

rocprofiler_status_t rocprofiler_force_configure(rocprofiler_configure_func_t configure) {
    (void)configure;
    has_started = 1;
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_is_initialized(int *status) {
    if (!status) return ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT;
    *status = has_started;
    return ROCPROFILER_STATUS_SUCCESS;
}
