// A HIP program that ends as soon as it can. It has KERNELS kernels.
//
//   startup idle|kernel
//
// With `kernel` it first launches one of them, and waits for it. The output is one JSON object.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <utility>

#include "hip_min.h"

#ifndef KERNELS
#define KERNELS 100
#endif

template <int NUMBER> __global__ void step(int *out) {
    if (out) *out = NUMBER;
}

template <int... NUMBERS> static const void *first_of(std::integer_sequence<int, NUMBERS...>) {
    static void (*volatile all[])(int *) = {step<NUMBERS>...};
    return (const void *)all[0];
}

static long status_kib(pid_t process, const char *format) {
    char line[256];
    long kib = -1;
    snprintf(line, sizeof line, "/proc/%d/status", process);
    FILE *status = fopen(line, "r");
    if (!status) return -1;
    while (fgets(line, sizeof line, status) && sscanf(line, format, &kib) != 1) continue;
    fclose(status);
    return kib;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    if (!strcmp(argv[1], "kernel")) {
        int *nowhere = nullptr;
        void *arguments[] = {&nowhere};
        const void *kernel = first_of(std::make_integer_sequence<int, KERNELS>());
        if (hipLaunchKernel(kernel, 1, 64, arguments, 0, nullptr) || hipDeviceSynchronize()) return 1;
    }
    printf("{\"private_kib\": %ld, \"parent_kib\": %ld}\n", status_kib(getpid(), "RssAnon: %ld"),
           status_kib(getppid(), "VmHWM: %ld"));
}
