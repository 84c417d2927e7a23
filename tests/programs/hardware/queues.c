/* Uses HSA in the ways that HIP 6.3 does not. usage: queues SCENARIO CODE_OBJECT */
#define _GNU_SOURCE
#include "check.h"
#include "runtime.h"
#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <signal.h>

enum { DISPATCH = HSA_PACKET_TYPE_KERNEL_DISPATCH, BARRIER = 1 << HSA_PACKET_HEADER_BARRIER, BYTES = 4096 };

static hsa_agent_t cpu, gpu;
static uint64_t kernel;
static char *on_host, *on_gpu;
static const hsa_signal_t NONE;

static hsa_status_t find_agents(hsa_agent_t agent, void *unused) {
    (void)unused;
    *(cpu.handle ? &gpu : &cpu) = agent;
    return gpu.handle ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static hsa_status_t allocate(hsa_amd_memory_pool_t pool, void *address) {
    OK(hsa_amd_memory_pool_allocate(pool, 16 * BYTES, 0, address));
    OK(hsa_amd_agents_allow_access(1, &gpu, NULL, *(void **)address));
    return HSA_STATUS_INFO_BREAK;
}

static void set_up(const char *code_object) {
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    OK(hsa_init());
    hsa_iterate_agents(find_agents, NULL);
    hsa_amd_agent_iterate_memory_pools(cpu, allocate, &on_host);
    hsa_amd_agent_iterate_memory_pools(gpu, allocate, &on_gpu);
    OK(hsa_code_object_reader_create_from_file(open(code_object, O_RDONLY), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
    OK(hsa_executable_freeze(executable, NULL));
    OK(hsa_executable_get_symbol_by_name(executable, "timed_step.kd", &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
}

static hsa_queue_t *new_queue(void) {
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
    return queue;
}

static hsa_signal_t new_signal(void) {
    hsa_signal_t signal;
    OK(hsa_signal_create(1, 0, NULL, &signal));
    return signal;
}

static void await(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
    hsa_signal_store_relaxed(signal, 1);
}

static hsa_kernel_dispatch_packet_t lasting(uint32_t us, uint16_t header, hsa_signal_t done) {
    static int launches;
    uint32_t *argument = (uint32_t *)(on_host + BYTES) + 4 * launches++;
    *argument = us;
    return (hsa_kernel_dispatch_packet_t){header, 1, 1, 1, 1, 0, 1, 1, 1, 0, 0, kernel, argument, 0, done};
}

static void submit(hsa_queue_t *queue, hsa_kernel_dispatch_packet_t packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    hsa_kernel_dispatch_packet_t *slot = (hsa_kernel_dispatch_packet_t *)queue->base_address + index % queue->size;
    uint16_t header = packet.header;
    packet.header = HSA_PACKET_TYPE_INVALID;
    *slot = packet;
    __atomic_store_n(&slot->header, header, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void run(hsa_queue_t *queue, uint32_t us) {
    hsa_signal_t done = new_signal();
    submit(queue, lasting(us, DISPATCH | BARRIER, done));
    await(done);
}

static void kernel_and_copy(void) {
    hsa_signal_t done = new_signal(), gate = new_signal();
    run(new_queue(), 700);
    OK(hsa_amd_memory_async_copy(on_gpu, gpu, on_host, cpu, BYTES, 1, &gate, done));
    /* Long enough for a wait with a timeout to meet it. */
    usleep(20000);
    hsa_signal_store_screlease(gate, 0);
    await(done);
}

static void touch(void) {
    int ends[2];
    kernel_and_copy();
    OK(pipe(ends));
    printf("memory %d", write(ends[1], on_gpu, 1) == 1);
    printf(", code %d\n", write(ends[1], (void *)kernel, 1) == 1);
}

static void overtake(void) {
    hsa_queue_t *queue = new_queue();
    hsa_signal_t done = new_signal();
    submit(queue, lasting(3600000000U, DISPATCH, NONE));
    submit(queue, lasting(0, DISPATCH, NONE));
    submit(queue, (hsa_kernel_dispatch_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .completion_signal = done});
    submit(queue, lasting(0, DISPATCH | BARRIER, NONE));
    await(done);
    raise(SIGKILL);
}

/* The host cannot tell that the first kernel of each pair has been seen to finish. */
static void reuse(void) {
    hsa_queue_t *queues[] = {new_queue(), new_queue()};
    hsa_signal_t done = new_signal();
    volatile int64_t *value = &((amd_signal_t *)done.handle)->value;
    for (int i = 0; i < 2; i++) OK(hsa_amd_profiling_set_profiler_enabled(queues[i], 1));
    for (uint32_t round = 0; round < 100; round++) {
        hsa_amd_profiling_dispatch_time_t time;
        for (uint32_t i = 0; i < 2; i++) {
            *value = 1;
            submit(queues[(round + i) % 2], lasting(10 + i, DISPATCH | BARRIER, done));
            while (*value) usleep(20);
        }
        OK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
        EXPECT(time.end - time.start == 11000);
    }
}

static void one_engine(void) {
    hsa_signal_t gate = new_signal(), done[40];
    for (int i = 0; i < 40; i++) done[i] = new_signal();
    for (int round = 0; round < 20; round++) {
        hsa_signal_store_relaxed(gate, 1);
        for (int i = 0; i < 40; i++) OK(hsa_amd_memory_async_copy(on_gpu, gpu, on_host, cpu, 64, 1, &gate, done[i]));
        hsa_signal_store_screlease(gate, 0);
        await(done[39]);
        for (int i = 38; i >= 0; i--) OK(hsa_signal_exchange_relaxed(done[i], 1));
    }
}

/* Each of these has a thread of its own, so one in the middle can end first. */
static void middle_first(void) {
    hsa_signal_t gates[] = {new_signal(), new_signal()}, done[41];
    for (int i = 0; i < 41; i++) {
        done[i] = new_signal();
        OK(hsa_amd_memory_async_copy(on_host + 1 + i, cpu, on_host, cpu, 1, 1, &gates[i == 20], done[i]));
    }
    usleep(20000);
    hsa_signal_store_screlease(gates[1], 0);
    await(done[20]);
    hsa_signal_store_screlease(gates[0], 0);
    for (int i = 0; i < 41; i++) {
        if (i != 20) await(done[i]);
    }
    OK(hsa_shut_down());
}

static void clusters(void) {
    hsa_signal_t done = new_signal();
    hsa_kernel_dispatch_packet_t packet = lasting(30, HSA_PACKET_TYPE_VENDOR_SPECIFIC | BARRIER, done);
    packet.setup = 3 | 3 << 8;
    packet.workgroup_size_x = 64, packet.workgroup_size_y = 2;
    /* 5 x 3 x 2 clusters of 2 x 4 x 7 workgroups, and a hint. */
    packet.grid_size_x = 5, packet.grid_size_y = 3 | 2 << 16, packet.grid_size_z = 0x11070402;
    submit(new_queue(), packet);
    await(done);
}

static void on_npu(void) {
    run(new_queue(), 1);
    npu = gpu;
    run(new_queue(), 2);
}

static void described(void) {
    const uint32_t mask = 0xf;
    queue_description all[] = {
        {.version = 1, .ring_bytes = 64 * 64, .priority = 1},
        {.version = 1, .ring_bytes = 0, .priority = 1},
        {.version = 1, .ring_bytes = 64 * 64, .priority = 1, .engine = 1},
        {.version = 1, .ring_bytes = 128 * 64, .priority = 2, .cu_mask = &mask, .cu_mask_bits = 32},
    };
    EXPECT(((create_queues *)extensions[CREATE_QUEUES])(gpu, all, 4) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
    for (uint32_t i = 0; i < 4; i++) {
        EXPECT(!all[i].queue == (i == 1));
        if (all[i].queue) run(all[i].queue, 1 + i);
        if (all[i].queue) OK(hsa_queue_destroy(all[i].queue));
    }
}

typedef void write_packets(const void *, uint64_t);

static void surround(const hsa_kernel_dispatch_packet_t *packet, uint64_t count, uint64_t index, void *data,
                     write_packets *pass_on) {
    (void)index, (void)data;
    EXPECT(count == 1);
    hsa_kernel_dispatch_packet_t all[] = {lasting(1, DISPATCH | BARRIER, NONE), {.header = HSA_PACKET_TYPE_BARRIER_AND},
                                          *packet};
    pass_on(all, 3);
}

/* The last interceptor to be added is the first to run, so the host's is given several packets at once. */
static void several(void) {
    typedef hsa_status_t add_interceptor(hsa_queue_t *, __typeof__(surround) *, void *);
    hsa_queue_t *queue = new_queue();
    OK(((add_interceptor *)extensions[ADD_INTERCEPTOR])(queue, surround, NULL));
    run(queue, 2);
    run(queue, 3);
}

static void unseen(void) {
    __typeof__(hsa_amd_profiling_get_async_copy_time) *copy_time = extensions[COPY_TIME];
    __typeof__(hsa_amd_memory_async_copy) *copy = extensions[COPY];
    batch one = {on_gpu, on_host, gpu, cpu, BYTES, new_signal()};
    hsa_amd_profiling_async_copy_time_t time;
    hsa_queue_t *queue;
    OK(((acquire_queue *)extensions[ACQUIRE_QUEUE])(gpu, HSA_QUEUE_TYPE_MULTI, 1, NULL, NULL, 7, &queue));
    run(queue, 1);
    for (uint64_t i = 0, last_end = 0; i < 4; i++, last_end = time.end) {
        OK(i % 2 ? ((copy_batch *)extensions[COPY_BATCH])(&one, 1, 0, NULL)
                 : copy(on_gpu, gpu, on_host, cpu, BYTES, 0, NULL, one.done));
        await(one.done);
        OK(copy_time(one.done, &time));
        EXPECT(time.start > last_end);
    }
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    set_up(argv[2]);
    RUN_SCENARIO(argc, argv, {"kernel-and-copy", kernel_and_copy}, {"touch", touch}, {"overtake", overtake},
                 {"reuse", reuse}, {"one-engine", one_engine}, {"middle-first", middle_first}, {"clusters", clusters},
                 {"npu", on_npu}, {"described", described}, {"several", several}, {"unseen", unseen});
    return 0;
}
