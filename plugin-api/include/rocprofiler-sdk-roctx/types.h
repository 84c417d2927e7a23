// The types that ROCTx's functions take.

#pragma once

#include <stddef.h>
#include <stdint.h>

#include "defines.h"

typedef uint64_t roctx_range_id_t;
typedef uint64_t roctx_thread_id_t;

struct hsa_agent_s;
struct ihipStream_t;
