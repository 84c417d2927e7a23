/* What the small test programs share: checks that name their line, and a stand-in HIP table. */
#pragma once
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), _exit(99)))
#define OK(call) EXPECT((call) == 0)
#define HIP_ID(name) ROCPROFILER_HIP_RUNTIME_API_ID_##name

/* Every slot is called as hipMalloc would be. */
typedef int (*hip_function)(void **, size_t);
typedef struct {
    size_t size;
    hip_function volatile slots[HIP_ID(LAST)];
} hip_table;

static inline int register_hip_table(hip_table *table, hip_function function) {
    void *tables[] = {table};
    if (!table->size) table->size = sizeof *table;
    for (int id = 0; id < HIP_ID(LAST); id++) table->slots[id] = function;
    return rocprofiler_set_api_table("hip", 0, 0, tables, 1);
}

/* Defines a configure function for a tool with these two. */
#define TOOL(name, initialize, finalize)                                                              \
    rocprofiler_tool_configure_result_t *name(uint32_t version, const char *text, uint32_t priority, \
                                              rocprofiler_client_id_t *id) {                         \
        static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, 0}; \
        (void)version, (void)text, (void)priority, (void)id;                                         \
        return &result;                                                                              \
    }

/* Runs the function of `scenarios` that the first argument names. */
typedef struct {
    const char *name;
    void (*run)(void);
} scenario;

#define RUN_SCENARIO(argc, argv, ...)                                       \
    do {                                                                    \
        scenario all[] = {__VA_ARGS__, {NULL, NULL}}, *chosen = all;        \
        EXPECT((argc) > 1);                                                 \
        while (chosen->name && strcmp(chosen->name, (argv)[1])) chosen++;   \
        EXPECT(chosen->name);                                               \
        setvbuf(stdout, NULL, _IOLBF, 0);                                   \
        chosen->run();                                                      \
    } while (0)
