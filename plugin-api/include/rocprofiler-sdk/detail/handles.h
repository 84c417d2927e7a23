// Applies X to each type that is a single `handle`.

#pragma once

#include "../rocprofiler.h"

#if ROCTAP_HAS_HSA
#define ROCTAP_HSA_HANDLES(X) \
    X(hsa_agent_t) X(hsa_amd_memory_pool_t) X(hsa_executable_t) X(hsa_region_t) X(hsa_signal_t)
#else
#define ROCTAP_HSA_HANDLES(X)
#endif

#define ROCTAP_HANDLES(X)                    \
    X(rocprofiler_address_t)                 \
    X(rocprofiler_agent_id_t)                \
    X(rocprofiler_buffer_id_t)               \
    X(rocprofiler_callback_thread_t)         \
    X(rocprofiler_context_id_t)              \
    X(rocprofiler_counter_config_id_t)       \
    X(rocprofiler_counter_id_t)              \
    X(rocprofiler_queue_id_t)                \
    X(rocprofiler_stream_id_t)               \
    X(rocprofiler_thread_trace_decoder_id_t) \
    ROCTAP_HSA_HANDLES(X)
