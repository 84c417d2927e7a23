// HIP work for device_tool.c to report. Built as a library too, with a kernel of the same name.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hip_min.h"

#define CHECK(call) do { if (call) { printf("FAIL %s\n", #call); exit(1); } } while (0)

extern "C" void join_late(), flush_records();

static __global__ void twin() {}

extern "C" void launch_twin() {
    twin<<<1, 64>>>();
    CHECK(hipDeviceSynchronize());
}

#ifndef LIBRARY
template <int BYTES>
__global__ void spill(int at) {
    volatile char local[BYTES];
    local[at] = 1;
    local[0] = local[at];
}

template <int BYTES>
static void step() {
    printf("launch %d\n", BYTES);
    spill<BYTES><<<2, 128>>>(0);
    CHECK(hipDeviceSynchronize());
    flush_records();
}

extern "C" void *__hipRegisterFatBinary(const void *);
extern "C" void __hipRegisterFunction(void *, void (*)(), const char *, const char *, unsigned, void *, void *, void *,
                                      void *, void *);

// Launches a library's kernel from a copy of its code, which is how HIP loads compressed code.
static void launch_from_copy(const char *library) {
    enum { BYTES = 1 << 20 };
    char *copy = static_cast<char *>(aligned_alloc(4096, BYTES));
    FILE *file = fopen(library, "rb");
    CHECK(!copy || !file);
    size_t bytes = fread(copy, 1, BYTES, file);
    fclose(file);
    static struct {
        unsigned magic, version;
        void *binary, *unused;
    } wrapper = {0x48495046, 1, memmem(copy, bytes, "__CLANG_OFFLOAD_BUNDLE__", 24), nullptr};
    __hipRegisterFunction(__hipRegisterFatBinary(&wrapper), join_late, "_ZL4twinv", "_ZL4twinv", ~0u, 0, 0, 0, 0, 0);
    CHECK(hipLaunchKernel(reinterpret_cast<void *>(join_late), 1, 64, nullptr, 0, nullptr) || hipDeviceSynchronize());
}

int main(int argc, char **argv) {
    CHECK(argc < 2 || hipSetDevice(1));
    if (!strcmp(argv[1], "scratch")) {
        launch_twin();
        join_late();
        step<1000>(), step<500>(), step<2000>(), step<16000>(), step<16000>();
    } else if (!strcmp(argv[1], "malloc")) {
        void *memory;
        launch_twin();
        puts("begin");
        CHECK(hipMalloc(&memory, 5 << 20) || hipFree(memory));
        printf("end %p\n", memory);
    } else if (!strcmp(argv[1], "copy")) {
        launch_from_copy(argv[2]);
    } else if (!strcmp(argv[1], "open")) {
        launch_twin();
        void *library = dlopen(argv[2], RTLD_NOW);
        CHECK(!library);
        reinterpret_cast<void (*)()>(dlsym(library, "launch_twin"))();
        join_late();
    }
}
#endif
