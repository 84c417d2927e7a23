/* LTTng's events for a call: which function is entered, and that it returns. Its headers read this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER calls
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tracepoints.h"

#if !defined(TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TRACEPOINTS_H
#include <lttng/tracepoint.h>

// cppcheck-suppress unknownMacro
LTTNG_UST_TRACEPOINT_EVENT(calls, enter, LTTNG_UST_TP_ARGS(int, function),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint16_t, function, function)))
LTTNG_UST_TRACEPOINT_EVENT(calls, leave, LTTNG_UST_TP_ARGS(void), LTTNG_UST_TP_FIELDS())
#endif

#include <lttng/tracepoint-event.h>
