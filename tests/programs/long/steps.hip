// Does what each line of its input says, `TAG COMMAND WORD COUNT`, and then prints `done TAG.`
#include "../hip_min.h"
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma weak roctxMarkA
#pragma weak roctxRangePushA
#pragma weak roctxRangePop

#define CHECK(call) do { if (call) abort(); } while (0)

__global__ void early() {}
__global__ void timed_late(unsigned) {}

int main() {
    char line[128], tag[16], command[16], word[64];
    static char filler[2000];
    memset(filler, 'x', sizeof filler - 1);
    long count;
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    while (fgets(line, sizeof line, stdin)) {
        CHECK(sscanf(line, "%15s %15s %63s %ld", tag, command, word, &count) != 4);
        for (long i = 0; i < count; i++) {
            int devices;
            if (!strcmp(command, "early")) early<<<1, 64, 0, stream>>>();
            if (!strcmp(command, "poll")) CHECK(hipGetDeviceCount(&devices));
            if (!strcmp(command, "fill")) roctxMarkA(filler);
            if (!strcmp(command, "sync")) CHECK(hipStreamSynchronize(stream));
            if (!strcmp(command, "step")) {
                roctxRangePushA(word);
                timed_late<<<1, 64, 0, stream>>>(2000);
                roctxRangePop();
            }
        }
        printf("done %s.\n", tag);
        fflush(stdout);
    }
}
