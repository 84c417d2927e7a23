// Linkage and visibility macros, under the names that tools use.

#pragma once

#define ROCPROFILER_PUBLIC_API __attribute__((visibility("default")))
#define ROCPROFILER_HIDDEN_API __attribute__((visibility("hidden")))
#define ROCPROFILER_API ROCPROFILER_PUBLIC_API
#define ROCPROFILER_EXPORT ROCPROFILER_PUBLIC_API

#ifdef __cplusplus
#define ROCPROFILER_EXTERN_C_INIT extern "C" {
#define ROCPROFILER_EXTERN_C_FINI }
#else
#define ROCPROFILER_EXTERN_C_INIT
#define ROCPROFILER_EXTERN_C_FINI
#endif
