/* A program that is its own tool, with one context and a stand-in HIP table. */
#pragma once
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>

#define CALL(name, bytes) table.slots[HIP_ID(name)](NULL, bytes)
#define STATUS(name) ROCPROFILER_STATUS_ERROR_##name
#define CALLBACKS(kind) ROCPROFILER_CALLBACK_TRACING_##kind
#define BUFFERED(kind) ROCPROFILER_BUFFER_TRACING_##kind
#define IS_ENTER(record) ((record).phase == ROCPROFILER_CALLBACK_PHASE_ENTER)
enum { THREADS = 4 };

static hip_table table;
static rocprofiler_context_id_t context;
static rocprofiler_client_finalize_t finalize_tool;
static void (*set_up)(void), (*in_runtime)(size_t), (*at_finalize)(void);

static inline int runtime_function(void **pointer, size_t bytes) {
    (void)pointer;
    if (in_runtime) in_runtime(bytes);
    return (int)bytes;
}

static inline int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)data;
    finalize_tool = finalize;
    context.handle = 0;
    OK(rocprofiler_create_context(&context));
    set_up();
    OK(rocprofiler_start_context(context));
    return 0;
}

static inline void finalize(void *data) {
    (void)data;
    if (at_finalize) at_finalize();
}

static inline TOOL(configure, initialize, finalize)

/* `how` sets up the context's services. */
static inline void start(void (*how)(void)) {
    set_up = how;
    OK(rocprofiler_force_configure(configure));
    OK(register_hip_table(&table, runtime_function));
}

static inline void make_calls(long count) {
    for (long i = 0; i < count; i++) CALL(hipMalloc, 0);
}

/* Each thread is given its number. */
static inline void on_threads(int count, void *(*body)(void *)) {
    pthread_t threads[THREADS];
    for (long i = 0; i < count; i++) OK(pthread_create(&threads[i], NULL, body, (void *)i));
    for (int i = 0; i < count; i++) OK(pthread_join(threads[i], NULL));
}

static void (*on_buffered)(uint32_t kind, const void *record);
static atomic_long records, dropped, deliveries;

static inline void on_buffer(rocprofiler_context_id_t from, rocprofiler_buffer_id_t id,
                             rocprofiler_record_header_t **headers, size_t count, void *data, uint64_t drops) {
    EXPECT(from.handle && count && data == &table);
    EXPECT(rocprofiler_flush_buffer(id) == STATUS(BUFFER_BUSY));
    for (size_t i = 0; i < count; i++) {
        EXPECT(headers[i]->category == ROCPROFILER_BUFFER_CATEGORY_TRACING);
        if (on_buffered) on_buffered(headers[i]->kind, headers[i]->payload);
    }
    dropped = (long)drops;
    records += (long)count;
    deliveries++;
}

static inline rocprofiler_buffer_id_t new_buffer(size_t bytes, size_t watermark, rocprofiler_buffer_policy_t policy) {
    rocprofiler_buffer_id_t id = {0};
    OK(rocprofiler_create_buffer(context, bytes, watermark, policy, on_buffer, &table, &id));
    return id;
}

static inline void buffer_kind(rocprofiler_buffer_id_t id, rocprofiler_buffer_tracing_kind_t kind) {
    OK(rocprofiler_configure_buffer_tracing_service(context, kind, NULL, 0, id));
}

static inline void call_back_kind(rocprofiler_callback_tracing_kind_t kind, rocprofiler_callback_tracing_cb_t callback) {
    OK(rocprofiler_configure_callback_tracing_service(context, kind, NULL, 0, callback, NULL));
}
