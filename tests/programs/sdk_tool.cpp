// A tool in the style of those written for AMD's SDK: it takes the runtimes' types, and the C++
// helpers, from the SDK's headers alone.
#include <rocprofiler-sdk/cxx/enum_string.hpp>
#include <rocprofiler-sdk/cxx/hash.hpp>
#include <rocprofiler-sdk/cxx/name_info.hpp>
#include <rocprofiler-sdk/cxx/operators.hpp>
#include <rocprofiler-sdk/cxx/utility.hpp>
#include <rocprofiler-sdk/cxx/version.hpp>

#include <cassert>
#include <iostream>
#include <set>
#include <stdexcept>
#include <unordered_set>

namespace sdk = rocprofiler::sdk;

#if ROCTAP_HAS_HIP && ROCTAP_HAS_HSA
#define IS(type, T, member) static_assert(std::is_same_v<type, decltype(T{}.member)>)
IS(hipError_t, rocprofiler_hip_api_retval_t, hipError_t_retval);
IS(hipChannelFormatDesc, rocprofiler_hip_api_retval_t, hipChannelFormatDesc_retval);
IS(hsa_status_t, rocprofiler_hsa_api_retval_t, hsa_status_t_retval);
IS(hsa_agent_t, rocprofiler_callback_tracing_code_object_load_data_t, hsa_agent);
IS(ncclDataType_t, rocprofiler_rccl_api_args_t, ncclSend.datatype);
IS(HSA_CAPABILITY, rocprofiler_agent_t, capability);
IS(CoreApiTable *, HsaApiTable, core_);
static_assert(std::is_invocable_v<std::hash<hsa_signal_t>, hsa_signal_t>);
#endif

constexpr auto VERSION = sdk::version::compute_version_triplet(ROCPROFILER_SDK_COMPUTE_VERSION(7, 12, 3));
static_assert(VERSION.major == 7 && VERSION.minor == 12 && VERSION.patch == 3 && ROCPROFILER_SDK_VERSION == 10000);
static_assert(sdk::get_enum_label(ROCPROFILER_AGENT_TYPE_GPU) == "ROCPROFILER_AGENT_TYPE_GPU");
static_assert(sdk::get_enum_label(ROCPROFILER_AGENT_TYPE_LAST) == "unsupported_rocprofiler_agent_type_t");

static void compare() {
    const std::unordered_set<rocprofiler_agent_id_t> agents = {{3}, {1}, {3}};
    assert(agents.size() == 2 && agents.count({1}) == 1);
    const std::set<rocprofiler_dim3_t> sizes = {{1, 9, 1}, {2, 2, 2}, {65536, 65536, 1}, {9, 1, 1}};
    for (const auto &size : sizes) std::cout << size.x << ' ';
    assert(ROCPROFILER_CONTEXT_NONE != rocprofiler_context_id_t{1} && VERSION >= VERSION);
    assert((VERSION < rocprofiler_version_triplet_t{7, 13, 0}));
    std::cout << sdk::utility::as_hex(255, 4) << ' ' << sdk::utility::as_hex((void *)0x1f) << '\n';
}

int main() try {
    std::cout << "real types: " << ROCTAP_HAS_HIP << ROCTAP_HAS_HSA << ROCTAP_HAS_KMT << '\n';
    compare();
    const sdk::callback_name_info callbacks = sdk::get_callback_tracing_names();
    const auto hip = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;
    assert(callbacks.size() == ROCPROFILER_CALLBACK_TRACING_LAST && callbacks.items()[hip]->value == hip);
    std::cout << callbacks.at(hip) << ' ' << callbacks[hip].operations.size() << ' '
              << callbacks.at(hip, ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc) << '\n';
    const auto buffers = sdk::get_buffer_tracing_names<std::string>();
    for (auto [id, name] : buffers[ROCPROFILER_BUFFER_TRACING_MARKER_CONTROL_API].items())
        std::cout << id << ' ' << *name << '\n';
    std::cout << sdk::get_buffer_tracing_names<const char *>().at(ROCPROFILER_BUFFER_TRACING_MEMORY_COPY) << '\n';
    std::cout << callbacks.at(hip, -1);
    return 1;
} catch (const std::out_of_range &) {
    std::cout << "out of range\n";
    return 0;
}
