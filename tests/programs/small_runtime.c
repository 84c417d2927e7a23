/* Stands in for HIP and RCCL with a few functions. With REGISTERS it hands the host a table of its
 * own at the first call, as AMD's builds do through rocprofiler-register. */
#include "check.h"

static int allocate(void **pointer, size_t bytes) {
    (void)pointer;
    return (int)bytes;
}

int hipMalloc(void **pointer, size_t bytes) {
#ifdef REGISTERS
    static hip_table table;
    if (!table.size) OK(register_hip_table(&table, allocate));
    return table.slots[HIP_ID(hipMalloc)](pointer, bytes);
#else
    return allocate(pointer, bytes);
#endif
}

int hipTexRefSetMipmapLevelClamp(void *texture, float low, float high) {
    (void)texture;
    return (int)(10 * low + high);
}

int ncclAllReduce(long a, long b, long c, int d, int e, long f, long g) { return (int)(a + b + c + d + e + f + 10 * g); }

/* Older runtimes export this function under its C++ name only. */
#define OLD_LAUNCH "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"
int old_launch(void *function, unsigned width) __asm__(OLD_LAUNCH);
int old_launch(void *function, unsigned width) {
    (void)function;
    return (int)width;
}
