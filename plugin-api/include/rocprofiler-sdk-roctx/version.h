// The version of ROCTx that these headers describe.

#pragma once

#define ROCTX_IS_ROCPROFILER_SDK 1

// The older ROCTx header has its own values for these two.
#ifndef ROCTX_VERSION_MAJOR
#define ROCTX_VERSION_MAJOR 1
#define ROCTX_VERSION_MINOR 0
#endif

#define ROCTX_VERSION_PATCH 0
#define ROCTX_VERSION_STRING "1.0.0"
#define ROCTX_VERSION (ROCTX_VERSION_MAJOR * 10000 + ROCTX_VERSION_MINOR * 100 + ROCTX_VERSION_PATCH)
