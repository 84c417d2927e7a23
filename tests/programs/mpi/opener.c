/* Has no MPI of its own. It opens each module locally and runs it, and probes for MPI around that. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int MPI_Init(void *, void *) __attribute__((weak));
int PMPI_Finalize(void) __attribute__((weak));

static int (*volatile in_data)(void) = PMPI_Finalize;

static void probe(void) {
    void *const scopes[] = {RTLD_DEFAULT, dlopen(NULL, RTLD_NOW)};
    for (int at = 0; at < 2; at++) {
        const int is_found = dlsym(scopes[at], "MPI_Barrier") != NULL;
        printf("found %d, error %d\n", is_found, dlerror() != NULL);
    }
}

int main(int argc, char **argv) {
    printf("weak %d %d, next %d\n", MPI_Init != NULL, in_data != NULL, dlsym(RTLD_NEXT, "PMPI_Init") != NULL);
    probe();
    for (int at = 1; at < argc; at++) {
        void *module = dlopen(argv[at], RTLD_NOW | RTLD_LOCAL);
        if (!module) return 1;
        if (at == 1) probe();
        int (*work)(void) = dlsym(module, "work");
        if (work()) return 2;
    }
    return 0;
}
