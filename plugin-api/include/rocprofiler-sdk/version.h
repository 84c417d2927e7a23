// The version of the ABI that these headers describe. It is not roctap's own.

#pragma once

#define ROCPROFILER_IS_ROCPROFILER_SDK 1

#define ROCPROFILER_VERSION_MAJOR 1
#define ROCPROFILER_VERSION_MINOR 0
#define ROCPROFILER_VERSION_PATCH 0
#define ROCPROFILER_VERSION_STRING "1.0.0"

// The form in which rocprofiler_configure receives the host's version.
#define ROCPROFILER_VERSION \
    (ROCPROFILER_VERSION_MAJOR * 10000 + ROCPROFILER_VERSION_MINOR * 100 + ROCPROFILER_VERSION_PATCH)
