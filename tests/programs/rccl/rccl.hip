// The stand-in that rccl.h describes.
#define DEFINING_RCCL
#include "rccl/stand_in.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "hip_min.h"

extern "C" hipError_t hipGetDevice(int *), hipHostRegister(void *, size_t, unsigned),
    hipHostGetDevicePointer(void **, void *, unsigned);

#define MUST(condition) ((condition) ? (void)0 : (fprintf(stderr, "rccl: %s\n", #condition), _exit(98)))

enum { MAX_RANKS = 8, SLOTS = 64, MAX_MEETINGS = 64, MAX_COMMUNICATORS = 64 };

// What the members of a communicator share. Counters are used in turn, and only grow.
struct Board {
    uint64_t collectives[SLOTS], messages[MAX_RANKS][MAX_RANKS][SLOTS];
    struct {
        int is_posted, color, key;
    } splits[SLOTS][MAX_RANKS];
};

struct Meetings {
    unsigned us, count;
    struct {
        uint64_t *counter, arrivals;
    } each[MAX_MEETINGS];
};

struct ncclComm {
    bool is_live;
    int rank, size, device, splits;
    ncclUniqueId id;
    Board *board, *on_device;
    uint64_t collectives, sent[MAX_RANKS], received[MAX_RANKS];
    // What the open group has yet to do.
    Meetings meetings;
    hipStream_t stream;
    ncclComm_t *child;
};

__global__ void ncclDevKernel_timed_meeting(Meetings) {}

// A handle is used again once it has been destroyed.
static ncclComm communicators[MAX_COMMUNICATORS];
static __thread int group_depth, group_size;
static __thread ncclComm_t group[MAX_COMMUNICATORS];

static ncclComm_t join(ncclUniqueId id, int size, int rank, int device) {
    ncclComm_t comm = communicators;
    while (__atomic_exchange_n(&comm->is_live, true, __ATOMIC_ACQUIRE)) MUST(++comm < communicators + MAX_COMMUNICATORS);
    *comm = ncclComm{true, rank, size, device, 0, id, nullptr, nullptr, 0, {}, {}, {}, nullptr, nullptr};
    int file = open(id.internal, O_RDWR | O_CREAT, 0600);
    MUST(size <= MAX_RANKS && file >= 0 && ftruncate(file, sizeof(Board)) == 0);
    comm->board = (Board *)mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    MUST(comm->board != MAP_FAILED && close(file) == 0);
    int before;
    MUST(!hipGetDevice(&before) && !hipSetDevice(device = device < 0 ? before : device));
    MUST(!hipHostRegister(comm->board, sizeof(Board), 0));
    MUST(!hipHostGetDevicePointer((void **)&comm->on_device, comm->board, 0) && !hipSetDevice(before));
    comm->device = device;
    return comm;
}

static void finish_split(ncclComm_t comm) {
    auto *posts = comm->board->splits[comm->splits++];
    for (int other = 0; other < comm->size; other++)
        while (!__atomic_load_n(&posts[other].is_posted, __ATOMIC_ACQUIRE)) usleep(200);
    auto own = posts[comm->rank];
    int size = 0, rank = 0;
    for (int other = 0; other < comm->size; other++) {
        if (posts[other].color != own.color) continue;
        size++;
        rank += posts[other].key < own.key || (posts[other].key == own.key && other < comm->rank);
    }
    ncclUniqueId id = {};
    snprintf(id.internal, sizeof id.internal, "%.90s.%d.%d", comm->id.internal, comm->splits, own.color);
    if (own.color != NCCL_SPLIT_NOCOLOR) *comm->child = join(id, size, rank, comm->device);
    comm->child = nullptr;
}

static ncclResult_t end_group() {
    for (int at = 0; group_depth == 0 && at < group_size; at++) {
        ncclComm_t comm = group[at];
        if (comm->child) finish_split(comm);
        if (!comm->meetings.count) continue;
        int before;
        MUST(!hipGetDevice(&before) && !hipSetDevice(comm->device));
        comm->meetings.us += 100;
        ncclDevKernel_timed_meeting<<<1, 64, 0, comm->stream>>>(comm->meetings);
        MUST(!hipGetLastError() && !hipSetDevice(before));
        comm->meetings = {};
    }
    if (group_depth == 0) group_size = 0;
    return ncclSuccess;
}

static ncclResult_t add_to_group(ncclComm_t comm) {
    int at = 0;
    while (at < group_size && group[at] != comm) at++;
    if (at == group_size) group[group_size++] = comm;
    return end_group();
}

static ncclResult_t meet(uint64_t *counters, uint64_t number, int parties, size_t count, ncclDataType_t type, ON) {
    const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    Meetings &meetings = comm->meetings;
    MUST(meetings.count < MAX_MEETINGS);
    meetings.each[meetings.count++] = {counters + number % SLOTS, parties * (number / SLOTS + 1)};
    meetings.us += count * sizes[type] / 1000;
    comm->stream = stream;
    return add_to_group(comm);
}

static bool has(ncclComm_t comm, int rank) { return comm && comm->is_live && rank >= 0 && rank < comm->size; }

static ncclResult_t collective(size_t count, ncclDataType_t type, int root, ON) {
    if (!has(comm, root)) return ncclInvalidArgument;
    return count ? meet(comm->on_device->collectives, comm->collectives++, comm->size, count, type, comm, stream) : ncclSuccess;
}

int stand_in_arrivals(ncclComm_t comm) {
    return __atomic_load_n(comm->board->collectives + comm->collectives % SLOTS, __ATOMIC_ACQUIRE) % comm->size;
}

// Sends and receives as many values as `sent` and `received` give for each peer.
template <class Sent, class Received> static ncclResult_t with_each(Sent sent, Received received, ncclDataType_t type, ON) {
    ncclGroupStart();
    for (int peer = 0; peer < comm->size; peer++) {
        if (sent(peer)) ncclSend(nullptr, sent(peer), type, peer, comm, stream);
        if (received(peer)) ncclRecv(nullptr, received(peer), type, peer, comm, stream);
    }
    return ncclGroupEnd();
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *id = {};
    snprintf(id->internal, sizeof id->internal, "rccl-%d-%ld-%ld", getpid(), now.tv_sec, now.tv_nsec);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
    if (rank < 0 || rank >= size) return ncclInvalidArgument;
    *comm = join(id, size, rank, -1);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config) {
    *comm = join(id, size, rank, -1);
    return config && !config->blocking ? ncclInProgress : ncclSuccess;
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int, ncclUniqueId *ids, ncclConfig_t *) {
    *comm = join(ids[0], size, rank, -1);
    return ncclSuccess;
}

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *devices) {
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    ncclGroupStart();
    for (int rank = 0; rank < size; rank++) comms[rank] = join(id, size, rank, devices ? devices[rank] : rank);
    return ncclGroupEnd();
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *child, ncclConfig_t *config) {
    MUST(comm->splits < SLOTS && !comm->child);
    auto &post = comm->board->splits[comm->splits][comm->rank];
    post.color = color, post.key = key;
    __atomic_store_n(&post.is_posted, 1, __ATOMIC_RELEASE);
    *child = nullptr;
    comm->child = child;
    return config && !config->blocking ? ncclInProgress : add_to_group(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    if (comm->child) finish_split(comm);
    return *state = ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *size) { return has(comm, 0) ? (*size = comm->size, ncclSuccess) : ncclInvalidArgument; }
ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank) { return has(comm, 0) ? (*rank = comm->rank, ncclSuccess) : ncclInvalidArgument; }

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    __atomic_store_n(&comm->is_live, false, __ATOMIC_RELEASE);
    return ncclSuccess;
}

ncclResult_t ncclGroupStart() { return group_depth++, ncclSuccess; }
ncclResult_t ncclGroupEnd() { return group_depth ? (group_depth--, end_group()) : ncclInvalidUsage; }

ncclResult_t ncclSend(const void *, size_t count, ncclDataType_t type, int peer, ON) {
    if (!has(comm, peer)) return ncclInvalidArgument;
    ncclGroupStart();
    meet(comm->on_device->messages[comm->rank][peer], comm->sent[peer]++, 2, count, type, comm, stream);
    return ncclGroupEnd();
}

ncclResult_t ncclRecv(void *, size_t count, ncclDataType_t type, int peer, ON) {
    if (!has(comm, peer)) return ncclInvalidArgument;
    ncclGroupStart();
    meet(comm->on_device->messages[peer][comm->rank], comm->received[peer]++, 2, count, type, comm, stream);
    return ncclGroupEnd();
}

ncclResult_t ncclAllReduce(const void *, void *, size_t count, ncclDataType_t type, ncclRedOp_t, ON) {
    return collective(count, type, 0, comm, stream);
}

ncclResult_t ncclAllGather(const void *, void *, size_t count, ncclDataType_t type, ON) {
    return collective(count, type, 0, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *, void *, size_t count, ncclDataType_t type, ncclRedOp_t, ON) {
    return collective(count, type, 0, comm, stream);
}

ncclResult_t ncclBroadcast(const void *, void *, size_t count, ncclDataType_t type, int root, ON) {
    return collective(count, type, root, comm, stream);
}

ncclResult_t ncclReduce(const void *, void *, size_t count, ncclDataType_t type, ncclRedOp_t, int root, ON) {
    return collective(count, type, root, comm, stream);
}

ncclResult_t ncclGather(const void *, void *, size_t count, ncclDataType_t type, int root, ON) {
    return with_each([=](int peer) { return (peer == root) * count; }, [=](int) { return (comm->rank == root) * count; }, type, comm, stream);
}

ncclResult_t ncclScatter(const void *, void *, size_t count, ncclDataType_t type, int root, ON) {
    return with_each([=](int) { return (comm->rank == root) * count; }, [=](int peer) { return (peer == root) * count; }, type, comm, stream);
}

ncclResult_t ncclAllToAll(const void *, void *, size_t count, ncclDataType_t type, ON) {
    return with_each([=](int) { return count; }, [=](int) { return count; }, type, comm, stream);
}

ncclResult_t ncclAllToAllv(const void *, const size_t *sent, const size_t *, void *, const size_t *received, const size_t *,
                           ncclDataType_t type, ON) {
    return with_each([=](int peer) { return sent[peer]; }, [=](int peer) { return received[peer]; }, type, comm, stream);
}
