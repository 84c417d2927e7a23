// Launches each kernel with and without dynamic LDS, and prints how many workgroups HIP says will fit.
#include "hungry.h"
#include "check.h"

extern "C" hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *, const void *, int, size_t);

static void launch(const char *name, void (*kernel)(int), unsigned size) {
    for (unsigned dynamic : (unsigned[]){0, 6144}) {
        int fitting, at = 0;
        void *arguments[] = {&at};
        OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, (const void *)kernel, size, dynamic));
        OK(hipLaunchKernel((const void *)kernel, dim3(3, 2), size, arguments, dynamic, nullptr));
        printf("%s %u %d\n", name, dynamic, fitting);
    }
}

int main() {
#define LAUNCH(name, size, ...) launch(#name "_" #size, name##_##size, size);
    HUNGRY(LAUNCH)
    OK(hipDeviceSynchronize());
}
