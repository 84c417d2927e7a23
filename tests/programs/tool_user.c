/* Does what its arguments say, in order:
 *   open=LIBRARY  opens it RTLD_LOCAL      close   closes that library
 *   force         forces its own tool      search  forces no tool
 *   table         registers a HIP table    call    calls through it
 *   status        prints whether the host is initialized, as status_at_exit does at exit */
#define NAME "own"
#ifndef CONFIGURE
#define CONFIGURE own_configure
#endif
#include "named_tool.c"

#include <dlfcn.h>
#include <errno.h>

static int runtime_function(void **pointer, size_t bytes) {
    (void)pointer;
    puts("runtime");
    return (int)bytes;
}

static void report_status(void) { print_status("status"); }

int main(int argc, char **argv) {
    static hip_table table;
    void *library = NULL;
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (!strncmp(step, "open=", 5)) EXPECT((library = dlopen(step + 5, RTLD_NOW | RTLD_LOCAL)));
        if (!strcmp(step, "close")) EXPECT(library && !dlclose(library));
        if (!strcmp(step, "force")) printf("forced %d\n", rocprofiler_force_configure(CONFIGURE));
        if (!strcmp(step, "search")) printf("searched %d\n", rocprofiler_force_configure(NULL));
        if (!strcmp(step, "call")) EXPECT(table.slots[HIP_ID(hipMalloc)](NULL, 7) == 7);
        if (!strcmp(step, "status")) report_status();
        if (!strcmp(step, "status_at_exit")) OK(atexit(report_status));
        if (!strcmp(step, "table")) {
            errno = EDOM;
            OK(register_hip_table(&table, runtime_function));
            EXPECT(errno == EDOM && !dlerror());
        }
    }
    return 0;
}
