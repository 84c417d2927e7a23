// Uses the headers as a tool does, after names and macros like those of HIP's and HSA's own headers.

#include <stdint.h>

typedef struct dim3 { uint32_t x, y, z; } dim3;
typedef struct hsa_agent_s { uint64_t handle; } hsa_agent_t;
typedef struct ihipStream_t *hipStream_t;
typedef enum hipError_t { hipSuccess } hipError_t;
struct HsaApiTable { int unused; };
#define hipChooseDevice hipChooseDeviceR0600
#define hipMemcpy hipMemcpy_spt

#include <rocprofiler-sdk-roctx/roctx.h>
#include <rocprofiler-sdk/registration.h>

#if !defined(hipMemcpy) || !defined(hipChooseDevice)
#error "the headers lost one of HIP's macros"
#endif

hipStream_t stream_of(const rocprofiler_callback_tracing_hip_api_data_t *data) {
    return data->args.hipLaunchKernel.stream;
}

size_t bytes_of(const rocprofiler_callback_tracing_hip_api_data_t *data) {
    return data->args.hipChooseDevice.device ? data->args.hipMalloc.size : data->args.hipMemcpy.sizeBytes;
}

const rocprofiler_agent_t *latest(const rocprofiler_agent_v0_t *agent) { return agent; }

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *version_text,
                                                           uint32_t priority, rocprofiler_client_id_t *id) {
    (void)version, (void)priority;
    id->name = "tool";
    roctxMark(version_text);
    roctxRangePush("nested");
    roctxRangeStop(roctxRangeStart("free"));
    return NULL;
}
