// Launches kernels faster than its own tool's buffer callback takes their records.
#include "check.h"
#include "hip_min.h"

#include <dlfcn.h>

enum { KERNELS = 3000, MICROSECONDS_EACH = 1200 };
static rocprofiler_buffer_id_t buffer;
static size_t records;

__global__ void empty() {}

static void on_buffer(rocprofiler_context_id_t, rocprofiler_buffer_id_t, rocprofiler_record_header_t **, size_t count,
                      void *, uint64_t dropped) {
    EXPECT(!dropped);
    for (size_t i = 0; i < count; i++) usleep(MICROSECONDS_EACH);
    records += count;
}

static int initialize(rocprofiler_client_finalize_t, void *) {
    rocprofiler_context_id_t context = {0};
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_create_buffer(context, 4096, 2048, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, nullptr, &buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, nullptr, 0, buffer));
    return rocprofiler_start_context(context);
}

static TOOL(configure, initialize, nullptr)

__global__ void timed_gate(unsigned) {}

// The first kernel holds the others back, so that the host's thread finds them finished all at once.
static void fall_behind() {
    OK(rocprofiler_force_configure(configure));
    timed_gate<<<1, 1>>>(200000);
    for (int i = 1; i < KERNELS; i++) empty<<<1, 1>>>();
    usleep(400000);
    OK(hipDeviceSynchronize());
}

static void flushed() {
    fall_behind();
    OK(rocprofiler_flush_buffer(buffer));
    printf("%zu records\n", records);
}

static void shut_down() {
    fall_behind();
    OK(((int (*)())dlsym(RTLD_DEFAULT, "hsa_shut_down"))());
    OK(rocprofiler_flush_buffer(buffer));
    printf("%zu records\n", records);
    // HIP's own exit handlers would use the runtime.
    _exit(0);
}

int main(int argc, char **argv) { RUN_SCENARIO(argc, argv, {"flushed", flushed}, {"shut_down", shut_down}); }
