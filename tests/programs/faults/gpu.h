/* Launches the kernels of kernels.hip from C. With no code of its own to unregister, a program does not
 * have HIP wait for the GPU at exit. */
#pragma once
#include "../check.h"

int hipModuleLoad(void **module, const char *file);
int hipModuleGetFunction(void **function, void *module, const char *name);
int hipModuleLaunchKernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          void *stream, void **arguments, void **extra);
int hipStreamCreate(void **stream), hipStreamSynchronize(void *stream), hipSetDeviceFlags(unsigned);

static void *brief, *last;

static inline void load_kernels(const char *file) {
    enum { WAITS_SLEEP = 4 };
    void *module;
    OK(hipSetDeviceFlags(WAITS_SLEEP));
    OK(hipModuleLoad(&module, file));
    OK(hipModuleGetFunction(&brief, module, "timed_brief"));
    OK(hipModuleGetFunction(&last, module, "timed_last"));
}

static inline void launch(void *kernel, void *stream, unsigned microseconds) {
    void *arguments[] = {&microseconds};
    OK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, arguments, NULL));
}
