/* Prints how many GPUs HIP has. Then, for each argument LIBRARY or +LIBRARY, opens that library,
 * and with the + also forces a configuration through its handle. */
#include <dlfcn.h>
#include <stdio.h>

int hipGetDeviceCount(int *count);

int main(int argc, char **argv) {
    int count = 0;
    printf("%d\n", hipGetDeviceCount(&count) ? 0 : count);
    for (int i = 1; i < argc; i++) {
        int forces = argv[i][0] == '+';
        void *library = dlopen(argv[i] + forces, RTLD_NOW | RTLD_GLOBAL);
        if (!library) return 1;
        if (forces) ((int (*)(void *))dlsym(library, "rocprofiler_force_configure"))(NULL);
    }
    return 0;
}
