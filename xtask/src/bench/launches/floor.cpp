// The least that any tracer of kernels must do, as an HSA tool that records nothing.
//
// It has the runtime intercept its queues, and gives each kernel a completion signal, without which the GPU writes no
// times. For each packet it reads the time-stamp counter FLOOR_READS times.
#define AMD_INTERNAL_BUILD
#include <cstdio>
#include <cstdlib>
#include <hsa_api_trace.h>

static AmdExtTable *extension;
static hsa_signal_t completion;
static long reads, kernels;

static void intercept(const void *packets, uint64_t count, uint64_t, void *, hsa_amd_queue_intercept_packet_writer write) {
    for (uint64_t at = 0; at < count; at++) {
        hsa_kernel_dispatch_packet_t packet = static_cast<const hsa_kernel_dispatch_packet_t *>(packets)[at];
        if ((packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
            if (!packet.completion_signal.handle) packet.completion_signal = completion;
            kernels++;
        }
        for (long read = 0; read < reads; read++) __builtin_ia32_rdtsc();
        write(&packet, 1);
    }
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                 uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **queue) {
    if (extension->hsa_amd_signal_create_fn(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &completion) ||
        extension->hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, private_bytes, group_bytes, queue) ||
        extension->hsa_amd_profiling_set_profiler_enabled_fn(*queue, 1))
        return HSA_STATUS_ERROR;
    return extension->hsa_amd_queue_intercept_register_fn(*queue, intercept, nullptr);
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
    const char *text = getenv("FLOOR_READS");
    reads = text ? strtol(text, nullptr, 10) : 0;
    extension = table->amd_ext_;
    table->core_->hsa_queue_create_fn = create_queue;
    atexit([] { printf("{\"kernels\": [{\"name\": \"all\", \"calls\": %ld}]}\n", kernels); });
    return true;
}
