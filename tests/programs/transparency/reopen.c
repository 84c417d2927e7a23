/* Opens the HIP runtime, uses it and closes it, twice. */
#include "check.h"

#include <dlfcn.h>

int main(void) {
    for (int round = 0; round < 2; round++) {
        void *runtime = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_LOCAL), *memory;
        EXPECT(runtime);
        int (*allocate)(void **, size_t) = dlsym(runtime, "hipMalloc"), (*release)(void *) = dlsym(runtime, "hipFree");
        printf("hipMalloc %d\n", allocate(&memory, 4096));
        printf("hipFree %d\n", release(memory));
        printf("dlclose %d\n", dlclose(runtime));
        /* Whatever still points into the runtime gets time to be used. */
        usleep(30000);
    }
    return 3;
}
