// Every type and constant of the rocprofiler-sdk 1.0 tool ABI, for x86-64 Linux, in C11 or C++17.
//
// These headers need none of ROCm's, and may be included before or after them. So the runtimes' own
// types appear as stand-ins of the same layout, and C++ needs a cast to get the original back:
//
//   an enum                          uint32_t
//   dim3                             rocprofiler_dim3_t
//   another struct passed by value   roctap_abi_<its name>
//   a stream, event, graph, ...      the same struct pointer as in HIP, so no cast
//   a pointer to anything else       void *

#pragma once

#include "defines.h"
#include "version.h"

#include "detail/operation_ids.h"
#include "detail/types.h"

// The internal correlation id of a record that belongs to no call.
#define ROCPROFILER_CORRELATION_ID_INTERNAL_NONE UINT64_C(0)

// What a record header's `hash` reads as, given its `category` and `kind`.
static inline uint64_t rocprofiler_record_header_compute_hash(uint32_t category, uint32_t kind) {
    return (uint64_t)kind << 32 | category;
}
