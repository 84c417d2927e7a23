/* Uses only HSA, with the code object that its argument names. Three queues wait behind a gate:
 *
 *   gate -> left  -\                        /-> hare     -\
 *                   AND -> after_both -> copy              OR -> after_either -> the thread's wait
 *   gate -> right -/                        \-> tortoise -/
 *
 * It runs twice on the same signals, each time in a range "round". The second time, left and right
 * exchange their durations, and so do hare and tortoise. */
#include "marked.h"
#include <fcntl.h>
#include <hsa/hsa_ext_amd.h>

enum { GATE, LEFT, RIGHT, BOTH, COPIED, HARE, TORTOISE, EITHER, SIGNALS, NONE = SIGNALS };
enum { BYTES = 1 << 20, ARGUMENT_BYTES = 512 };

static hsa_agent_t cpu, gpu;
static hsa_executable_t executable;
static hsa_queue_t *queues[3];
static hsa_signal_t signals[SIGNALS + 1];
static char *arguments;

static hsa_status_t note_agent(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    *(type == HSA_DEVICE_TYPE_GPU ? &gpu : &cpu) = agent;
    return (void)unused, HSA_STATUS_SUCCESS;
}

static hsa_status_t first_pool(hsa_amd_memory_pool_t pool, void *out) {
    return *(hsa_amd_memory_pool_t *)out = pool, HSA_STATUS_INFO_BREAK;
}

static void *allocate(hsa_agent_t agent) {
    hsa_amd_memory_pool_t pool;
    void *memory;
    hsa_amd_agent_iterate_memory_pools(agent, first_pool, &pool);
    OK(hsa_amd_memory_pool_allocate(pool, BYTES, 0, &memory) || hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
    return memory;
}

static void load(const char *file) {
    hsa_code_object_reader_t reader;
    OK(hsa_code_object_reader_create_from_file(open(file, O_RDONLY), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL) || hsa_executable_freeze(executable, NULL));
}

static void submit(hsa_queue_t *queue, const void *packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    uint32_t *slot = (uint32_t *)queue->base_address + 16 * (index % queue->size), header;
    memcpy(&header, packet, 4);
    memcpy(slot + 1, (const char *)packet + 4, 60);
    __atomic_store_n(slot, header | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void barrier(int queue, hsa_packet_type_t type, int one, int other, int done) {
    const hsa_barrier_and_packet_t packet = {
        .header = type, .dep_signal = {signals[one], signals[other]}, .completion_signal = signals[done]};
    submit(queues[queue], &packet);
}

static void dispatch(int queue, const char *name, unsigned ms, int done) {
    hsa_executable_symbol_t symbol;
    hsa_kernel_dispatch_packet_t packet = {
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH, .setup = 1,
        .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = 1, .grid_size_y = 1, .grid_size_z = 1,
        .kernarg_address = arguments += ARGUMENT_BYTES, .completion_signal = signals[done]};
    *(unsigned *)packet.kernarg_address = 1000 * ms;
    OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
    submit(queues[queue], &packet);
}

static void await(int signal) {
    while (hsa_signal_wait_scacquire(signals[signal], HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    OK(hsa_init() || hsa_iterate_agents(note_agent, NULL));
    load(argv[1]);
    void *device = allocate(gpu), *host = allocate(cpu);
    arguments = allocate(cpu);
    for (int at = 0; at < 3; at++) OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queues[at]));
    for (int at = 0; at < SIGNALS; at++) OK(hsa_signal_create(1, 0, NULL, &signals[at]));

    for (int is_second = 0; is_second < 2; is_second++) {
        const unsigned first_ms = is_second ? 20 : 5, second_ms = 25 - first_ms;
        for (int at = 0; at < SIGNALS; at++) hsa_signal_store_screlease(signals[at], 1);
        IN_RANGE("round") {
            for (int queue = 0; queue < 2; queue++) barrier(queue, HSA_PACKET_TYPE_BARRIER_AND, GATE, NONE, NONE);
            dispatch(0, "timed_left.kd", first_ms, LEFT);
            dispatch(1, "timed_right.kd", second_ms, RIGHT);
            barrier(2, HSA_PACKET_TYPE_BARRIER_AND, LEFT, RIGHT, NONE);
            /* This kernel has no signal. The barrier behind it stands for it. */
            dispatch(2, "timed_after_both.kd", 5, NONE);
            barrier(2, HSA_PACKET_TYPE_BARRIER_AND, NONE, NONE, BOTH);
            OK(hsa_amd_memory_async_copy(host, cpu, device, gpu, BYTES, 1, &signals[BOTH], signals[COPIED]));
            for (int queue = 0; queue < 2; queue++) barrier(queue, HSA_PACKET_TYPE_BARRIER_AND, COPIED, NONE, NONE);
            dispatch(0, "timed_hare.kd", first_ms, HARE);
            dispatch(1, "timed_tortoise.kd", second_ms, TORTOISE);
            barrier(2, HSA_PACKET_TYPE_BARRIER_OR, HARE, TORTOISE, NONE);
            dispatch(2, "timed_after_either.kd", 40, EITHER);
            hsa_signal_store_screlease(signals[GATE], 0);
            await(EITHER);
        }
        await(HARE), await(TORTOISE);
    }
    for (int at = 0; at < 3; at++) OK(hsa_queue_destroy(queues[at]));
    return hsa_shut_down();
}
