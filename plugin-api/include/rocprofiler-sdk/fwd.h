// Every type and constant of the rocprofiler-sdk 1.0 tool ABI, for x86-64 Linux, in C11 or C++17.
//
// These headers need none of ROCm's, and may be included before or after them. Arguments have their
// real types where detail/runtimes.h finds the runtime's headers, and otherwise stand-ins of the
// same layout:
//
//   an enum                          uint32_t
//   dim3                             rocprofiler_dim3_t
//   another struct passed by value   roctap_abi_<its name>
//   a stream, event, graph, ...      the same struct pointer as in HIP
//   a pointer to anything else       void *

#pragma once

#include "defines.h"
#include "version.h"

#include "../rocprofiler-sdk-roctx/api_trace.h"
#include "detail/operation_ids.h"

// Named through a macro, so that cppcheck does not analyse a tool once for every set of runtimes.
#define ROCTAP_TYPES_H "detail/types.h"
#include ROCTAP_TYPES_H
#undef ROCTAP_TYPES_H

// The internal correlation id of a record that belongs to no call.
#define ROCPROFILER_CORRELATION_ID_INTERNAL_NONE UINT64_C(0)

// The ancestor of a call that was made inside no other.
#define ROCPROFILER_CORRELATION_ID_ANCESTOR_NONE UINT64_C(0)

#define ROCPROFILER_CODE_OBJECT_ID_NONE UINT64_C(0)
#define ROCPROFILER_CONTEXT_NONE ROCPROFILER_HANDLE_LITERAL(rocprofiler_context_id_t, 0)

// What a record header's `hash` reads as, given its `category` and `kind`.
static inline uint64_t rocprofiler_record_header_compute_hash(uint32_t category, uint32_t kind) {
    return (uint64_t)kind << 32 | category;
}
