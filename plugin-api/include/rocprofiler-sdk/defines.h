// Linkage, visibility and version macros, under the names that tools use.

#pragma once

#include <stdint.h>

#ifndef ROCPROFILER_ATTRIBUTE
#define ROCPROFILER_ATTRIBUTE(...) __attribute__((__VA_ARGS__))
#endif
#ifndef ROCPROFILER_PUBLIC_API
#define ROCPROFILER_PUBLIC_API ROCPROFILER_ATTRIBUTE(visibility("default"))
#endif
#ifndef ROCPROFILER_HIDDEN_API
#define ROCPROFILER_HIDDEN_API ROCPROFILER_ATTRIBUTE(visibility("hidden"))
#endif
#ifndef ROCPROFILER_API
#define ROCPROFILER_API ROCPROFILER_PUBLIC_API
#endif

#define ROCPROFILER_EXPORT ROCPROFILER_PUBLIC_API
#define ROCPROFILER_IMPORT
#define ROCPROFILER_NONNULL(...) ROCPROFILER_ATTRIBUTE(nonnull(__VA_ARGS__))

// These headers warn of nothing, as AMD's do by default.
#define ROCPROFILER_SDK_DEPRECATED(...)
#define ROCPROFILER_SDK_EXPERIMENTAL

// Whether the names from before version 1.0 exist. They always do.
#define ROCPROFILER_SDK_BETA_COMPAT_SUPPORTED 1

#define ROCPROFILER_SDK_COMPUTE_VERSION_VALUE(base, major, minor, patch) \
    (((major) * (base) + (minor)) * (base) + (patch))
#define ROCPROFILER_SDK_COMPUTE_VERSION(major, minor, patch) \
    ROCPROFILER_SDK_COMPUTE_VERSION_VALUE(100, major, minor, patch)

#ifdef __cplusplus
#define ROCPROFILER_EXTERN_C_INIT extern "C" {
#define ROCPROFILER_EXTERN_C_FINI }
#define ROCPROFILER_CXX_CODE(...) __VA_ARGS__
#define ROCPROFILER_HANDLE_LITERAL(type, value) (type{value})
#define ROCPROFILER_UINT64_C(value) uint64_t(value)
#else
#define ROCPROFILER_EXTERN_C_INIT
#define ROCPROFILER_EXTERN_C_FINI
#define ROCPROFILER_CXX_CODE(...)
#define ROCPROFILER_HANDLE_LITERAL(type, value) ((type){value})
#define ROCPROFILER_UINT64_C(value) UINT64_C(value)
#endif
