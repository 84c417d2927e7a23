// A tool that counts HIP calls and kernels. If its file is named DEED-PLACE-PLACE.so, it also misbehaves there.
#include "check.h"

#include <atomic>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>

extern "C" [[gnu::weak]] int hipMalloc(void **, size_t), hipFree(void *), hipDeviceSynchronize();

namespace {
std::atomic<int> entries, exits, kernels, call_records, kernel_records, finalized, deeds;
rocprofiler_client_finalize_t finalize_self;
rocprofiler_client_id_t *self;
pid_t process;

void fork_and(void (*end)(int)) {
    pid_t child = fork();
    if (!child) end(0);
    int status;
    EXPECT(waitpid(child, &status, 0) == child && !status);
}

void reach(const char *place) {
    Dl_info own;
    EXPECT(dladdr(&deeds, &own));
    auto is_to = [&](const std::string &deed) {
        const char *name = strrchr(own.dli_fname, '/') + 1;
        bool is_due = strstr(name, (deed + "-").c_str()) == name && strstr(name, (std::string("-") + place).c_str());
        return is_due && getpid() == process && ++deeds;
    };
    if (is_to("throw")) throw std::runtime_error(place);
    if (is_to("sleep")) usleep(500);
    if (is_to("hang"))
        while (access("counted", F_OK)) usleep(1000);
    if (is_to("fork")) fork_and(_exit);
    if (is_to("exit")) fork_and(exit);
    if (is_to("finalize") && finalize_self) finalize_self(*self), finalize_self(*self);
    if (void *memory; is_to("hip")) OK(hipMalloc(&memory, 64) || hipDeviceSynchronize() || hipFree(memory));
}

void on_call(rocprofiler_callback_tracing_record_t call, rocprofiler_user_data_t *, void *) {
    // An exception that the host has stopped must not look as if it were still on its way.
    OK(std::uncaught_exceptions());
    bool is_entry = call.phase == ROCPROFILER_CALLBACK_PHASE_ENTER;
    (is_entry ? entries : exits)++;
    auto visit = [](auto, auto, auto, auto, auto, auto, auto, auto, auto, auto) { return reach("visitor"), 0; };
    rocprofiler_iterate_callback_tracing_kind_operation_args(call, visit, 0, nullptr);
    reach(is_entry ? "enter" : "exit");
}

void on_kernel(rocprofiler_callback_tracing_record_t, rocprofiler_user_data_t *, void *) {
    kernels++;
    reach("kernel");
}

void on_buffer(rocprofiler_context_id_t, rocprofiler_buffer_id_t, rocprofiler_record_header_t **headers, size_t count,
               void *, uint64_t) {
    for (size_t i = 0; i < count; i++)
        (headers[i]->kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH ? kernel_records : call_records)++;
    reach("buffer");
}

int initialize(rocprofiler_client_finalize_t finalize, void *) {
    finalize_self = finalize;
    rocprofiler_context_id_t context = {0};
    rocprofiler_buffer_id_t buffer;
    const rocprofiler_tracing_operation_t calls[] = {HIP_ID(hipMalloc), HIP_ID(hipLaunchKernel), HIP_ID(hipFree)};
    const rocprofiler_tracing_operation_t complete = ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_create_buffer(context, 1 << 16, 0, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, nullptr, &buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, calls, 3, buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, nullptr, 0, buffer));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, calls, 3,
                                                      on_call, nullptr));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, &complete, 1,
                                                      on_kernel, nullptr));
    auto on_request = [](auto, auto, auto, auto, auto, auto, auto) { return reach("request"), 0; };
    auto on_table = [](auto, auto, auto, auto, auto, auto) { reach("table"); };
    auto on_thread = [](auto, auto) { reach("thread"); };
    OK(rocprofiler_configure_external_correlation_id_request_service(context, nullptr, 0, on_request, nullptr));
    OK(rocprofiler_at_intercept_table_registration(on_table, ROCPROFILER_HSA_TABLE, nullptr));
    OK(rocprofiler_at_internal_thread_create(on_thread, nullptr, ROCPROFILER_LIBRARY, nullptr));
    OK(rocprofiler_start_context(context));
    reach("initialize");
    return 0;
}

void finalize(void *) {
    finalized++;
    reach("finalize");
    Dl_info own;
    if (getpid() != process || !dladdr(&deeds, &own) || !strstr(own.dli_fname, "/good.")) return;
    FILE *counts = fopen("counted", "a");
    EXPECT(counts);
    fprintf(counts, "%d entries, %d exits, %d records, %d kernels, %d records\n", entries.load(), exits.load(),
            call_records.load(), kernels.load(), kernel_records.load());
    fclose(counts);
}

[[gnu::destructor]] void sum_up() {
    Dl_info own;
    if (getpid() != process || !deeds || !dladdr(&deeds, &own)) return;
    FILE *summary = fopen((std::string(own.dli_fname) + ".finalized").c_str(), "w");
    EXPECT(summary);
    fprintf(summary, "%d", finalized.load());
    fclose(summary);
}
} // namespace

extern "C" rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t, const char *, uint32_t,
                                                                      rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, nullptr};
    process = getpid(), self = id;
    reach("configure");
    return &result;
}
