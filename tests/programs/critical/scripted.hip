// Runs the script in the file that its argument names, inside the range "script". xtask/src/script.rs
// writes the scripts. It prints a line for each call: the clock just before it, and just after.
#include "hip_min.h"
#include "marked.h"
#include <signal.h>

extern "C" {
hipError_t hipStreamCreateWithFlags(hipStream_t *, unsigned), hipEventSynchronize(hipEvent_t);
hipError_t hipMemcpyWithStream(void *, const void *, size_t, hipMemcpyKind, hipStream_t);
}

enum { KERNELS = 200, FAMILIES = 4, STREAMS = 4, EVENTS = 4, CALLS = 2000, BYTES = 4 << 20 };

// Each launch has a name of its own, by which it is found in the device's log.
template <int Family, int Number> __global__ void timed_work(unsigned) {}
__global__ void warm_up() {}

static const void *kernels[KERNELS];
static hipStream_t streams[STREAMS];
static hipEvent_t events[EVENTS];
static void *host, *device, *other_device;

static struct Call {
    char verb[16];
    long stream, which, amount, before_ns, after_ns;
    bool is(const char *name) const { return !strcmp(verb, name); }
} calls[CALLS];

template <int Number> static void list_kernels() {
    kernels[Number] = (const void *)timed_work<Number % FAMILIES, Number>;
    if constexpr (Number > 0) list_kernels<Number - 1>();
}

static hipError_t copy(hipStream_t stream, long direction, size_t bytes, bool blocks) {
    auto kind = (hipMemcpyKind)direction;
    void *to = kind == hipMemcpyDeviceToHost ? host : device;
    void *from = kind == hipMemcpyHostToDevice ? host : kind == hipMemcpyDeviceToHost ? device : other_device;
    if (!blocks) return hipMemcpyAsync(to, from, bytes, kind, stream);
    return stream ? hipMemcpyWithStream(to, from, bytes, kind, stream) : hipMemcpy(to, from, bytes, kind);
}

// What the runtime does only the first time, such as making a queue, is done here. The log then
// has one warm_up for each stream, in order, which tells their hardware queues.
static void open_stream(hipStream_t &stream, long kind) {
    if (kind) OK(hipStreamCreateWithFlags(&stream, kind - 1));
    warm_up<<<1, 64, 0, stream>>>();
    for (long direction = 1; direction <= 3; direction++) OK(copy(stream, direction, BYTES, false));
    OK(hipDeviceSynchronize());
}

static int make(const Call &call) {
    hipStream_t stream = streams[call.stream];
    unsigned us = call.amount;
    void *arguments[] = {&us};
    if (call.is("kernel")) return hipLaunchKernel(kernels[call.which], 1, 64, arguments, 0, stream);
    if (call.is("copy")) return copy(stream, call.which, call.amount, false);
    if (call.is("blocking_copy")) return copy(stream, call.which, call.amount, true);
    if (call.is("record")) return hipEventRecord(events[call.which], stream);
    if (call.is("wait")) return hipStreamWaitEvent(stream, events[call.which], 0);
    if (call.is("sync_stream")) return hipStreamSynchronize(stream);
    if (call.is("sync_event")) return hipEventSynchronize(events[call.which]);
    if (call.is("sync_device")) return hipDeviceSynchronize();
    if (call.is("sleep")) return usleep(us), 0;
    return 1;
}

static void print_clock_readings(const Call *end) {
    for (const Call *call = calls; call < end; call++) printf("%ld %ld\n", call->before_ns, call->after_ns);
    fflush(stdout);
}

int main(int argc, char **argv) {
    FILE *script = argc == 2 ? fopen(argv[1], "r") : nullptr;
    EXPECT(script);
    list_kernels<KERNELS - 1>();
    OK(hipHostMalloc(&host, BYTES, 0) || hipMalloc(&device, BYTES) || hipMalloc(&other_device, BYTES));
    for (hipEvent_t &event : events) OK(hipEventCreate(&event));
    Call *end = calls;
    while (fscanf(script, "%15s %ld %ld %ld", end->verb, &end->stream, &end->which, &end->amount) == 4) {
        if (end->is("stream")) open_stream(streams[end->stream], end->which);
        else EXPECT(++end < calls + CALLS);
    }
    fclose(script);

    IN_RANGE("script") for (Call *call = calls; call < end; call++) {
        if (call->is("kill")) print_clock_readings(call), raise(SIGKILL);
        call->before_ns = now_ns();
        OK(make(*call));
        call->after_ns = now_ns();
    }
    print_clock_readings(end);
}
