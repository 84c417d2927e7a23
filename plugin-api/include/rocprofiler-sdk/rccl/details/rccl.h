// RCCL's own header if it can be used, and otherwise the types that its traced calls take.

#pragma once

#if !defined(NCCL_H_) && !defined(ROCTAP_NO_ROCM_HEADERS) && (defined(__HIP_PLATFORM_AMD__) || defined(__HIP__))
#if __has_include(<rccl/rccl.h>)
#include <rccl/rccl.h>
#endif
#endif

#ifndef NCCL_H_
#include <stddef.h>

#include "../../detail/rccl_enums.h"

#define NCCL_UNIQUE_ID_BYTES 128

typedef struct ncclComm *ncclComm_t;
typedef int mscclAlgoHandle_t;

typedef struct {
    char internal[NCCL_UNIQUE_ID_BYTES];
} ncclUniqueId;

typedef struct ncclConfig_v21700 {
    size_t size;
    unsigned int magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare;
} ncclConfig_t;
#endif
