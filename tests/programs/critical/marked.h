/* What the programs with a known critical path share: ranges, which `record` supplies, and a clock. */
#pragma once
#include "functions/traced.h"
#include <rocprofiler-sdk-roctx/roctx.h>

#pragma weak roctxRangePushA
#pragma weak roctxRangePop

#define IN_RANGE(name) for (int is_open = (roctxRangePushA(name), 1); is_open; is_open = (roctxRangePop(), 0))

UNTRACED static long now_ns(void) { return clock_ns(CLOCK_BOOTTIME); }
