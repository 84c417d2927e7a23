/* Has a host start the tools. With OTHER_HOST it is itself one, with none of roctap's extensions. */
#include <dlfcn.h>

#include "check.h"

#ifdef OTHER_HOST
#define GRANT(name) __asm__(".globl " #name "; .type " #name ", @function; " #name ": xor %eax, %eax; ret")
GRANT(rocprofiler_create_context);
GRANT(rocprofiler_start_context);
GRANT(rocprofiler_stop_context);
GRANT(rocprofiler_configure_callback_tracing_service);
GRANT(rocprofiler_query_callback_tracing_kind_operation_name);
GRANT(rocprofiler_query_available_agents);

static void finalize_client(rocprofiler_client_id_t id) { (void)id; }

int main(int argc, char **argv) {
    rocprofiler_configure_func_t configure = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "rocprofiler_configure");
    rocprofiler_tool_configure_result_t *tool = configure(10000, "1.0.0", 0, &(rocprofiler_client_id_t){0});
    OK(tool->initialize(finalize_client, tool->tool_data));
    tool->finalize(tool->tool_data);
}
#else
int main(void) {
    static hip_table table;
    return register_hip_table(&table, NULL);
}
#endif
