// A stand-in for RCCL, for C and HIP programs on the virtual GPU. It moves no data.
//
// A call outside a group, or the outermost ncclGroupEnd, launches one kernel for each communicator:
// ncclDevKernel_timed_meeting. That waits until the peers' kernels have started, which for any collective
// means every member's, and then takes 100 us, and 1 us more for each 1,000 bytes of its calls' counts.
// The ranks meet in files in the working directory. A communicator has at most 8.
#pragma once
#include <rocprofiler-sdk/rccl/details/rccl.h>

#define NCCL_SPLIT_NOCOLOR (-1)

struct ihipStream_t;
#define ON ncclComm_t comm, struct ihipStream_t *stream

#ifdef __cplusplus
extern "C" {
#endif
ncclResult_t ncclGetUniqueId(ncclUniqueId *id);
ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank);
ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config);
ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int count, ncclUniqueId *ids, ncclConfig_t *config);
ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *devices);
// With a config that is not blocking, ncclCommGetAsyncError on the parent finishes the split.
ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *child, ncclConfig_t *config);
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state);
ncclResult_t ncclCommCount(ncclComm_t comm, int *size);
ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank);
ncclResult_t ncclCommDestroy(ncclComm_t comm);
ncclResult_t ncclGroupStart(void);
ncclResult_t ncclGroupEnd(void);

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, ON);
ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ON);
ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, ON);
ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type, ON);
ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, ON);
ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root, ON);
ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ON);
// As in RCCL, the rest are groups of calls to ncclSend and ncclRecv.
ncclResult_t ncclGather(const void *from, void *to, size_t count, ncclDataType_t type, int root, ON);
ncclResult_t ncclScatter(const void *from, void *to, size_t count, ncclDataType_t type, int root, ON);
ncclResult_t ncclAllToAll(const void *from, void *to, size_t count, ncclDataType_t type, ON);
ncclResult_t ncclAllToAllv(const void *from, const size_t *send_counts, const size_t *send_offsets, void *to,
                           const size_t *receive_counts, const size_t *receive_offsets, ncclDataType_t type, ON);

// Not RCCL's: how many members' kernels have started and wait in this rank's next collective.
int stand_in_arrivals(ncclComm_t comm);
#ifdef __cplusplus
}
#endif

#ifndef DEFINING_RCCL
#undef ON
#endif
