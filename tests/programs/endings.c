/* Checks what finalization waits for, and what it must not. */
#define _GNU_SOURCE
#include "one_tool.h"

static rocprofiler_client_id_t *client;
static atomic_int step;

static void await_step(int wanted) {
    while (step < wanted) usleep(100);
}

static rocprofiler_tool_configure_result_t *configure_and_remember(uint32_t version, const char *text, uint32_t priority,
                                                                   rocprofiler_client_id_t *id) {
    return configure(version, text, priority, client = id);
}

static void start_tool(void (*how)(void)) {
    set_up = how;
    OK(rocprofiler_force_configure(configure_and_remember) || register_hip_table(&table, runtime_function));
}

static void detach(void *(*body)(void *)) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, NULL) || pthread_detach(thread));
}

static void with_nothing(void) {}
static void say_finalized(void) { puts("finalized"); }

static void with_exit(void) {
    puts("exiting");
    exit(0);
}

static int initialize_idle(rocprofiler_client_finalize_t quit, void *data) {
    (void)quit, (void)data;
    return 0;
}

static void finalize_idle(void *data) { (void)data, puts("the other finalized"); }
static TOOL(configure_idle, initialize_idle, finalize_idle)

static void exit_in_initialize(void) {
    at_finalize = say_finalized;
    OK(rocprofiler_force_configure(configure_idle));
    start_tool(with_exit);
}

static void *quit(void *unused) {
    finalize_tool(*client);
    return unused;
}

static void finalize_slowly(void) {
    step = 1;
    usleep(100000);
    say_finalized();
}

static void exit_during_finalizer(void) {
    at_finalize = finalize_slowly;
    start_tool(with_nothing);
    detach(quit);
    await_step(1);
}

static void linger(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *data) {
    (void)record, (void)user, (void)data;
    step = 1;
    usleep(20000);
}

static void with_lingering(void) { call_back_kind(CALLBACKS(HIP_RUNTIME_API), linger); }
static TOOL(configure_busy, initialize, NULL)

static void *call_for_ever(void *unused) {
    while (table.size) make_calls(1);
    return unused;
}

/* The other thread is in a callback nearly all the time, but never in one for long. */
static void beside_a_busy_tool(void) {
    at_finalize = say_finalized;
    start_tool(with_nothing);
    set_up = with_lingering;
    OK(rocprofiler_force_configure(configure_busy));
    detach(call_for_ever);
    await_step(1);
    quit(NULL);
}

static void hold_call(size_t unused) {
    (void)unused;
    step = 1;
    await_step(2);
}

static void release_call(void) {
    step = 2;
    await_step(3);
    usleep(20000);
}

static void *call_once(void *unused) {
    make_calls(1);
    step = 3;
    return unused;
}

static void with_eager_buffer(void) {
    buffer_kind(new_buffer(4096, 0, ROCPROFILER_BUFFER_POLICY_LOSSLESS), BUFFERED(HIP_RUNTIME_API));
}

static void call_ends_during_finalizer(void) {
    in_runtime = hold_call, at_finalize = release_call;
    start_tool(with_eager_buffer);
    detach(call_once);
    await_step(1);
    quit(NULL);
    printf("%ld deliveries\n", deliveries);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"exit_in_initialize", exit_in_initialize}, {"exit_during_finalizer", exit_during_finalizer},
                 {"beside_a_busy_tool", beside_a_busy_tool}, {"call_ends_during_finalizer", call_ends_during_finalizer});
    return 0;
}
