// Uses RCCL from three forked ranks, or from one process for two devices. The argument names a scenario.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hip_min.h"
#include "rccl/stand_in.h"

#define GIVES(status, call) ((int)(call) == (status) ? (void)0 : (fprintf(stderr, "line %d failed\n", __LINE__), _exit(99)))
#define OK(call) GIVES(0, call)

enum { RANKS = 3 };
static int rank;
static ncclUniqueId ids[2];

__global__ void timed_compute(unsigned) {}

static void reduce(ncclComm_t comm, size_t bytes) { OK(ncclAllReduce(0, 0, bytes, ncclInt8, ncclSum, comm, 0)); }
static void control(const char *name) { ((int (*)(long))dlsym(RTLD_DEFAULT, name))(0); }

static void collectives(ncclComm_t world) {
    timed_compute<<<1, 1>>>(rank == 1 ? 30000 : 10);
    OK(ncclAllReduce(0, 0, 10, ncclFloat, ncclSum, world, 0));
    OK(ncclAllGather(0, 0, 10, ncclDouble, world, 0));
    OK(ncclReduceScatter(0, 0, 10, ncclHalf, ncclSum, world, 0));
    OK(ncclBroadcast(0, 0, 10, ncclInt8, 1, world, 0));
    GIVES(ncclInvalidArgument, ncclBroadcast(0, 0, 10, ncclInt8, RANKS, world, 0));
    GIVES(ncclInvalidArgument, ncclBroadcast(0, 0, 10, ncclInt8, 0, nullptr, 0));
    OK(ncclReduce(0, 0, 10, ncclBfloat16, ncclSum, 1, world, 0));
    OK(ncclGather(0, 0, 10, ncclInt32, 1, world, 0));
    OK(ncclScatter(0, 0, 10, ncclInt64, 1, world, 0));
    OK(ncclAllToAll(0, 0, 10, ncclUint8, world, 0));
    // Each sends only to the higher ranks, as many values as their rank.
    size_t sent[RANKS], received[RANKS];
    for (int peer = 0; peer < RANKS; peer++) sent[peer] = peer > rank ? peer : 0, received[peer] = peer < rank ? rank : 0;
    OK(ncclAllToAllv(0, sent, sent, 0, received, received, ncclInt32, world, 0));
    reduce(world, 0);
}

static void groups(ncclComm_t world) {
    OK(ncclGroupStart());
    OK(ncclSend(0, 5, ncclFloat, (rank + 1) % RANKS, world, 0));
    OK(ncclGroupStart());
    OK(ncclRecv(0, 5, ncclFloat, (rank + RANKS - 1) % RANKS, world, 0));
    OK(ncclGroupEnd());
    // The program's own kernel is no part of the group.
    timed_compute<<<1, 1>>>(10);
    reduce(world, 7);
    OK(ncclGroupEnd());
    GIVES(ncclInvalidUsage, ncclGroupEnd());
    OK(ncclGroupStart());
    OK(ncclGroupEnd());
    if (rank == 0) OK(ncclSend(0, 3, ncclInt8, 2, world, 0));
    if (rank == 2) OK(ncclRecv(0, 3, ncclInt8, 0, world, 0));
}

// Each communicator reduces another number of bytes.
static void splits(ncclComm_t world) {
    ncclComm_t part, grouped, later, scalable;
    ncclConfig_t nonblocking = {};
    ncclResult_t state;
    OK(ncclCommSplit(world, rank % 2, -rank, &part, nullptr));
    reduce(part, 1);
    OK(hipDeviceSynchronize());
    OK(ncclCommDestroy(part));
    OK(ncclGroupStart());
    OK(ncclCommSplit(world, rank == 0 ? NCCL_SPLIT_NOCOLOR : 0, 0, &grouped, nullptr));
    OK(ncclGroupEnd());
    if (grouped) reduce(grouped, 2);
    GIVES(ncclInProgress, ncclCommSplit(world, 0, 0, &later, &nonblocking));
    OK(ncclCommGetAsyncError(world, &state));
    reduce(later, 3);
    OK(ncclCommInitRankScalable(&scalable, RANKS, rank, 1, ids + 1, nullptr));
    reduce(scalable, 4);
    reduce(world, 5);
    // The same unique id again, with a member that has not met the others yet.
    GIVES(ncclInProgress, ncclCommInitRankConfig(&part, RANKS, ids[0], rank, &nonblocking));
    reduce(part, 0);
}

// It starts paused, and each rank resumes one collective later than the last.
static void pauses(ncclComm_t world) {
    for (int step = 0; step < RANKS; step++) {
        if (step == rank) control("roctxProfilerResume");
        reduce(world, 1);
    }
    OK(ncclGroupStart());
    reduce(world, 2);
    control("roctxProfilerPause");
    reduce(world, 3);
    OK(ncclGroupEnd());
}

static volatile int is_done;

static void *compute(void *) {
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    while (!is_done) {
        timed_compute<<<1, 1, 0, stream>>>(1);
        OK(hipStreamSynchronize(stream));
    }
    return nullptr;
}

// Another thread launches kernels of its own all the while.
static int devices() {
    ncclComm_t comms[2];
    pthread_t thread;
    OK(ncclCommInitAll(comms, 2, nullptr));
    OK(pthread_create(&thread, nullptr, compute, nullptr));
    for (int step = 0; step < 100; step++) {
        OK(ncclGroupStart());
        for (ncclComm_t comm : comms) reduce(comm, 8);
        OK(ncclGroupEnd());
    }
    is_done = 1;
    OK(pthread_join(thread, nullptr));
    return hipDeviceSynchronize() || hipSetDevice(1) || hipDeviceSynchronize();
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    if (is("devices")) return devices();
    for (int at = 0; at < 2; at++) snprintf(ids[at].internal, sizeof ids[at].internal, "meeting-%d", at);
    while (rank < RANKS - 1 && fork() == 0) rank++;
    ncclComm_t world;
    OK(hipSetDevice(rank % 2));
    GIVES(ncclInvalidArgument, ncclCommInitRank(&world, RANKS, ids[0], RANKS));
    OK(ncclCommInitRank(&world, RANKS, ids[0], rank));
    (is("collectives") ? collectives : is("groups") ? groups : is("splits") ? splits : pauses)(world);
    OK(hipDeviceSynchronize());
    int status = 0;
    wait(&status);
    return status != 0;
}
