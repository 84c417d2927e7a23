/* A user's OMPT tool, which counts parallel regions. */
#include <omp-tools.h>
#include <stdio.h>

static int regions;

static void count(void) { regions++; }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
    (void)device, (void)data;
    return ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_parallel_begin, count);
}

static void finalize(ompt_data_t *data) {
    (void)data;
    printf("the tool saw %d\n", regions);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t result = {initialize, finalize, {0}};
    (void)version, (void)runtime;
    return &result;
}
