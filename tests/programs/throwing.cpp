// A tool whose buffer callback throws, as those of AMD's samples do on a record that they reject.
#include "check.h"

#include <stdexcept>

static hip_table table;
static rocprofiler_buffer_id_t buffer;

struct Noisy {
    ~Noisy() { puts("unwound"); }
};

static void on_buffer(rocprofiler_context_id_t, rocprofiler_buffer_id_t, rocprofiler_record_header_t **, size_t, void *,
                      uint64_t) {
    Noisy noisy;
    throw std::runtime_error("rejected");
}

static int initialize(rocprofiler_client_finalize_t, void *) {
    rocprofiler_context_id_t context = {0};
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_create_buffer(context, 4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, nullptr, &buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, nullptr, 0, buffer));
    return rocprofiler_start_context(context);
}

static TOOL(configure, initialize, nullptr)

int main() {
    OK(rocprofiler_force_configure(configure) || register_hip_table(&table, [](void **, size_t) { return 0; }));
    for (int round = 0; round < 2; round++) {
        table.slots[HIP_ID(hipMalloc)](nullptr, 0);
        OK(rocprofiler_flush_buffer(buffer));
    }
    puts("survived");
}
