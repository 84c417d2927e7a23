// Includes those of ROCm's headers that are on the include path, as tools expect of AMD's SDK.
//
// ROCTAP_HAS_<LIBRARY> is then 1 or 0, and ROCTAP_<LIBRARY>(real, stand_in) is the type to use.
// Define ROCTAP_NO_ROCM_HEADERS to include none and get stand-ins throughout.

#pragma once

#if defined(__has_include) && !defined(ROCTAP_NO_ROCM_HEADERS)
#ifdef __cplusplus
extern "C++" {
#endif

// HIP's headers refuse to compile until they know the platform.
#if (defined(__HIP_PLATFORM_AMD__) || defined(__HIP__)) && __has_include(<hip/hip_deprecated.h>)
#include <hip/hip_version.h>
#if HIP_VERSION >= 60200000
#define ROCTAP_HAS_HIP 1
#include <hip/hip_runtime.h>

#include <hip/amd_detail/amd_hip_gl_interop.h>
#include <hip/hip_deprecated.h>
#if __has_include(<hip/amd_detail/hip_api_trace.hpp>)
#include <hip/amd_detail/hip_api_trace.hpp>
#endif
#include "../rccl/details/rccl.h"
#endif
#endif

#if __has_include(<hsa/hsa_ven_amd_pc_sampling.h>) && __has_include(<hsa/hsa_amd_tool.h>)
#define ROCTAP_HAS_HSA 1
#include <hsa/hsa.h>
#include <hsa/hsa_amd_tool.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ext_finalize.h>
#include <hsa/hsa_ext_image.h>
#include <hsa/hsa_ven_amd_loader.h>
#ifndef __cplusplus
#include <hsa/hsa_api_trace_version.h>
#elif defined(AMD_INTERNAL_BUILD)
#include <hsa/hsa_api_trace.h>
#else
// Without this, the header looks for its siblings in a folder that is not installed.
#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>
#undef AMD_INTERNAL_BUILD
#endif
#endif

#if __has_include(<hsakmt/hsakmttypes.h>)
#define ROCTAP_HAS_KMT 1
#include <hsakmt/hsakmttypes.h>
#endif

#ifdef __cplusplus
}
#endif
#endif

#ifdef ROCTAP_HAS_HIP
#define ROCTAP_HIP(real, stand_in) __typeof__(real)
#else
#define ROCTAP_HAS_HIP 0
#define ROCTAP_HIP(real, stand_in) __typeof__(stand_in)
#endif

#if ROCTAP_HAS_HIP && HIP_VERSION_MAJOR >= 7
#define ROCTAP_HIP_7(real, stand_in) __typeof__(real)
#else
#define ROCTAP_HIP_7(real, stand_in) __typeof__(stand_in)
#endif

// RCCL's header needs HIP's, and rccl/details/rccl.h makes up for it where it is not installed.
#define ROCTAP_HAS_RCCL ROCTAP_HAS_HIP
#define ROCTAP_RCCL ROCTAP_HIP

#ifdef ROCTAP_HAS_HSA
#define ROCTAP_HSA(real, stand_in) __typeof__(real)
#else
#define ROCTAP_HAS_HSA 0
#define ROCTAP_HSA(real, stand_in) __typeof__(stand_in)
#endif

#ifdef ROCTAP_HAS_KMT
#define ROCTAP_KMT(real, stand_in) __typeof__(real)
#else
#define ROCTAP_HAS_KMT 0
#define ROCTAP_KMT(real, stand_in) __typeof__(stand_in)
#endif
