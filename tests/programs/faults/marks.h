/* ROCTx, as the preload provides it. */
#pragma once
#include <rocprofiler-sdk-roctx/roctx.h>

#pragma weak roctxMarkA
#pragma weak roctxRangePushA
#pragma weak roctxRangePop
