/* Checks buffers through the public ABI. The record of a call has 64 bytes. */
#define _GNU_SOURCE
#include "one_tool.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>

#define LOSSLESS ROCPROFILER_BUFFER_POLICY_LOSSLESS
#define DISCARD ROCPROFILER_BUFFER_POLICY_DISCARD
typedef rocprofiler_buffer_tracing_hip_api_record_t call_record;
enum { CALLS = 50000 };

static rocprofiler_buffer_id_t buffer, other;
static size_t size, watermark;
static rocprofiler_buffer_policy_t policy;

/* Each thread's records come in order. */
static void check_order(uint32_t kind, const void *payload) {
    static struct { uint64_t thread, correlation, end; } last[THREADS + 2];
    const call_record *record = payload;
    EXPECT(kind == BUFFERED(HIP_RUNTIME_API) && record->size == sizeof *record && record->operation == HIP_ID(hipMalloc));
    int at = 0;
    while (last[at].thread && last[at].thread != record->thread_id) at++;
    EXPECT(record->correlation_id.internal > last[at].correlation);
    EXPECT(last[at].end <= record->start_timestamp && record->start_timestamp <= record->end_timestamp);
    last[at].thread = record->thread_id;
    last[at].correlation = record->correlation_id.internal;
    last[at].end = record->end_timestamp;
}

static void with_buffer(void) {
    rocprofiler_callback_thread_t thread;
    buffer = new_buffer(size, watermark, policy);
    OK(rocprofiler_create_callback_thread(&thread) || rocprofiler_assign_callback_thread(buffer, thread));
    buffer_kind(buffer, BUFFERED(HIP_RUNTIME_API));
}

static void start_buffer(size_t bytes, size_t watermark_bytes, rocprofiler_buffer_policy_t chosen) {
    size = bytes, watermark = watermark_bytes, policy = chosen, on_buffered = check_order;
    start(with_buffer);
}

static void print_records(void) { printf("%ld records, %ld dropped\n", records, dropped); }
static void flush_and_print(void) { OK(rocprofiler_flush_buffer(buffer)), print_records(); }

static void *make_many_calls(void *unused) {
    make_calls(CALLS);
    return unused;
}

static void lossless(void) {
    start_buffer(4096, 2048, LOSSLESS);
    on_threads(THREADS, make_many_calls);
    flush_and_print();
    make_calls(3);
    at_finalize = print_records;
}

/* The constructor of the library named by LIBRARY calls this. The courier's turn to run must not
 * depend on the loader's lock, which is held here. */
void roctxMarkA(const char *message) {
    static int has_run;
    (void)message;
    if (has_run++) return;
    start_buffer(4096, 2048, LOSSLESS);
    make_calls(1000);
    flush_and_print();
}

static void in_constructor(void) { EXPECT(dlopen(getenv("LIBRARY"), RTLD_NOW)); }

static void discard(void) {
    start_buffer(1 << 20, SIZE_MAX, DISCARD);
    for (int round = 0; round < 2; round++) {
        make_calls(20000);
        flush_and_print();
    }
    make_calls(1);
    OK(rocprofiler_destroy_buffer(buffer));
    EXPECT(rocprofiler_flush_buffer(buffer) == STATUS(BUFFER_NOT_FOUND));
    make_calls(20000);
    at_finalize = print_records;
}

/* Threads that together fill it exactly lose nothing. */
static void exactly_full(void) {
    start_buffer(THREADS * CALLS * sizeof(call_record), SIZE_MAX, DISCARD);
    on_threads(THREADS, make_many_calls);
    flush_and_print();
}

static void forked(void) {
    int status;
    start_buffer(4096, SIZE_MAX, DISCARD);
    make_calls(5);
    at_finalize = print_records;
    pid_t child = fork();
    if (child) EXPECT(waitpid(child, &status, 0) == child && status == 0);
    else make_calls(2);
}

static void await_delivery(long number) {
    while (deliveries < number) usleep(100);
    /* The callback has counted itself, but may not have returned. */
    usleep(1000);
}

/* Nothing comes before the record that reaches the watermark, and all comes with it. */
static void watermarks(void) {
    start_buffer(1 << 20, 5000 * sizeof(call_record), LOSSLESS);
    for (long round = 0; round < 3; round++) {
        make_calls(4999);
        usleep(20000);
        EXPECT(deliveries == round);
        make_calls(1);
        await_delivery(round + 1);
        print_records();
    }
}

static void no_watermark(void) {
    start_buffer(1 << 20, 0, LOSSLESS);
    for (long calls = 50; calls <= 100000; calls += 50) {
        make_calls(50);
        while (records < calls) sched_yield();
    }
    print_records();
}

static void with_wide_records(void) { buffer_kind(buffer = new_buffer(4096, 4096, DISCARD), BUFFERED(HIP_RUNTIME_API_EXT)); }

/* 23 records of 176 bytes fit, and stop short of the watermark. */
static void unreachable_watermark(void) {
    start(with_wide_records);
    make_calls(24);
    await_delivery(1);
    print_records();
}

static atomic_long turn;
static uint64_t players[2];

static void *take_turns(void *number) {
    players[(long)number] = (uint64_t)gettid();
    for (long mine = (long)number; mine < 20000; mine += 2) {
        while (turn != mine) sched_yield();
        make_calls(1);
        turn++;
    }
    return NULL;
}

static void check_turns(uint32_t kind, const void *record) {
    static long seen;
    (void)kind;
    EXPECT(((const call_record *)record)->thread_id == players[seen++ % 2]);
}

static void across_threads(void) {
    start_buffer(1 << 16, 1000, LOSSLESS);
    on_buffered = check_turns;
    on_threads(2, take_turns);
    flush_and_print();
}

static void print_arguments(uint32_t kind, const void *payload) {
    const rocprofiler_buffer_tracing_hip_api_ext_record_t *record = payload;
    printf("%s of %lu bytes, call %lu", kind == BUFFERED(HIP_RUNTIME_API) ? "plain" : "wide", record->size,
           record->correlation_id.internal);
    if (kind == BUFFERED(HIP_RUNTIME_API_EXT)) {
        printf(": size %zu gave %d", record->args.hipMalloc.size, (int)record->retval.hipError_t_retval);
    }
    puts("");
}

static void with_both_records(void) {
    const int32_t wanted[] = {HIP_ID(hipMalloc)};
    buffer_kind(buffer = new_buffer(4096, 4096, LOSSLESS), BUFFERED(HIP_RUNTIME_API));
    OK(rocprofiler_configure_buffer_tracing_service(context, BUFFERED(HIP_RUNTIME_API_EXT), wanted, 1, buffer));
}

static void arguments(void) {
    on_buffered = print_arguments;
    start(with_both_records);
    CALL(hipMalloc, 77), CALL(hipMallocHost, 5);
}

static void flush_the_other(uint32_t kind, const void *record) {
    (void)record;
    puts(kind == BUFFERED(HIP_RUNTIME_API) ? "first" : "second");
    if (kind == BUFFERED(HIP_RUNTIME_API)) OK(rocprofiler_flush_buffer(other)), puts("flushed");
}

static void with_two_buffers(void) {
    buffer_kind(buffer = new_buffer(4096, 4096, LOSSLESS), BUFFERED(HIP_RUNTIME_API));
    buffer_kind(other = new_buffer(4096, 4096, LOSSLESS), BUFFERED(HIP_RUNTIME_API_EXT));
}

static void flush_in_callback(void) {
    on_buffered = flush_the_other;
    start(with_two_buffers);
    make_calls(1);
}

static atomic_long exited;

static void note_exit(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    if (IS_ENTER(record)) return;
    /* Would deliver this call's record, if that came first. */
    OK(rocprofiler_flush_buffer(buffer));
    printf("%ld records at exit %ld\n", records, ++exited);
}

static void with_exit_callback(void) {
    buffer_kind(buffer = new_buffer(4096, 4096, LOSSLESS), getenv("WIDE") ? BUFFERED(HIP_RUNTIME_API_EXT) : BUFFERED(HIP_RUNTIME_API));
    call_back_kind(CALLBACKS(HIP_RUNTIME_API), note_exit);
}

static void after_exit(void) {
    start(with_exit_callback);
    make_calls(2);
}

static unsigned seed;
static atomic_long made;

static void *call_and_flush(void *number) {
    unsigned own = seed + (unsigned)(long)number;
    for (int burst = 0; burst < 40; burst++) {
        long count = rand_r(&own) % 700;
        make_calls(count);
        long so_far = made += count;
        if (rand_r(&own) % 4) continue;
        OK(rocprofiler_flush_buffer(buffer));
        EXPECT(policy == DISCARD || records >= so_far);
    }
    return NULL;
}

/* Whatever the size, watermark and policy, each call is delivered in order or counted as dropped. */
static void seeded(void) {
    seed = (unsigned)atoi(getenv("SEED"));
    size_t bytes = (size_t)1 << rand_r(&seed) % 21, mark = (size_t)rand_r(&seed) % (2 * bytes);
    start_buffer(bytes, mark, rand_r(&seed) % 2 ? LOSSLESS : DISCARD);
    on_threads(1 + rand_r(&seed) % THREADS, call_and_flush);
    /* The count of drops comes with the next record. */
    OK(rocprofiler_flush_buffer(buffer));
    make_calls(1);
    OK(rocprofiler_flush_buffer(buffer));
    printf("%ld missing, %ld lost\n", made + 1 - records - dropped, policy == LOSSLESS ? dropped : 0);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"lossless", lossless}, {"discard", discard}, {"exactly_full", exactly_full},
                 {"forked", forked}, {"in_constructor", in_constructor}, {"watermarks", watermarks},
                 {"no_watermark", no_watermark}, {"unreachable_watermark", unreachable_watermark},
                 {"across_threads", across_threads}, {"arguments", arguments},
                 {"flush_in_callback", flush_in_callback}, {"after_exit", after_exit}, {"seeded", seeded});
    return 0;
}
