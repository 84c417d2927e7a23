// Orders packets, copies and threads with HSA's signals. HIP is used only to load the kernel.
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <pthread.h>

#include <initializer_list>

#include "hip_min.h"
#include "named.h"

__global__ void idle() {}

static hsa_agent_t cpu, gpu;
static hsa_signal_t gate, never, opened, ran, copied, count;
static uint64_t kernel;

template <typename Packet>
static void submit(hsa_queue_t *queue, const Packet &packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    static_cast<Packet *>(queue->base_address)[index] = packet;
    hsa_signal_store_screlease(queue->doorbell_signal, index);
}

static hsa_signal_value_t wait(hsa_signal_t signal, uint64_t limit = UINT64_MAX) {
    return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, limit, HSA_WAIT_STATE_BLOCKED);
}

static void *scenario(void *) {
    name_thread("user");
    hsa_queue_t *queue;
    void *from, *to;
    for (hsa_signal_t *signal : {&gate, &never, &opened, &ran, &copied}) OK(hsa_signal_create(1, 0, nullptr, signal));
    OK(hsa_amd_signal_create(0, 0, nullptr, 0, &count));
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
    OK(hipHostMalloc(&from, 1 << 20, 0) || hipMalloc(&to, 1 << 20));

    submit(queue, hsa_barrier_or_packet_t{HSA_PACKET_TYPE_BARRIER_OR, 0, 0, {never, gate}, 0, opened});
    submit(queue, hsa_kernel_dispatch_packet_t{HSA_PACKET_TYPE_KERNEL_DISPATCH, 1, 64, 1, 1, 0, 64, 1, 1, 0, 0, kernel, from, 0, ran});
    submit(queue, hsa_barrier_and_packet_t{HSA_PACKET_TYPE_BARRIER_AND, 0, 0, {opened, ran}, 0, {}});
    OK(hsa_amd_memory_async_copy(to, gpu, from, cpu, 1 << 20, 1, &ran, copied));
    for (int again = 0; again < 2; again++) EXPECT(wait(copied, 5000000) == 1);
    hsa_signal_store_screlease(gate, 0);
    while (wait(copied)) {}

    hsa_signal_add_relaxed(count, 2);
    hsa_signal_subtract_screlease(count, 1);
    EXPECT(hsa_signal_cas_screlease(count, 7, 0) == 1 && hsa_signal_exchange_screlease(count, 0) == 1);
    hsa_signal_t either[] = {never, count};
    hsa_signal_condition_t conditions[] = {HSA_SIGNAL_CONDITION_EQ, HSA_SIGNAL_CONDITION_EQ};
    hsa_signal_value_t values[] = {0, 0}, value;
    EXPECT(hsa_amd_signal_wait_any(2, either, conditions, values, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &value) == 1);
    hsa_signal_silent_store_relaxed(count, 1);
    return nullptr;
}

// The main thread's only timed sleep is the host's wait at exit.
static void *open_at_exit(void *) {
    char text[8] = "";
    for (; atoi(text) != SYS_clock_nanosleep; usleep(200)) {
        int file = open("/proc/self/syscall", O_RDONLY);
        EXPECT(read(file, text, sizeof text - 1) > 0 && !close(file));
    }
    hsa_signal_store_screlease(gate, 0);
    return nullptr;
}

static void leave_work_in_flight() {
    pthread_t thread;
    void *from, *to;
    OK(hsa_signal_create(1, 0, nullptr, &gate) || hsa_signal_create(1, 0, nullptr, &copied));
    OK(hipHostMalloc(&from, 1 << 20, 0) || hipMalloc(&to, 1 << 20));
    OK(hsa_amd_memory_async_copy(to, gpu, from, cpu, 1 << 20, 1, &gate, copied));
    OK(pthread_create(&thread, nullptr, open_at_exit, nullptr) || pthread_detach(thread));
}

static hsa_status_t find_agents(hsa_agent_t agent, void *) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    (type == HSA_DEVICE_TYPE_GPU ? gpu : cpu) = agent;
    return gpu.handle ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static hsa_status_t find_kernel(hsa_executable_t executable, void *) {
    hsa_executable_symbol_t symbol;
    if (!hsa_executable_get_symbol_by_name(executable, "_Z4idlev.kd", &gpu, &symbol))
        OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
    return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
    name_thread("main");
    idle<<<1, 64>>>();
    OK(hipDeviceSynchronize());
    hsa_ven_amd_loader_1_03_pfn_t loader;
    OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
    hsa_iterate_agents(find_agents, nullptr);
    OK(loader.hsa_ven_amd_loader_iterate_executables(find_kernel, nullptr) || !kernel);
    SCENARIO(leave_work_in_flight);
    pthread_t thread;
    OK(pthread_create(&thread, nullptr, scenario, nullptr) || pthread_join(thread, nullptr));
#define NAME_SIGNAL(signal) name(#signal, signal.handle)
    NAME_SIGNAL(gate), NAME_SIGNAL(never), NAME_SIGNAL(opened), NAME_SIGNAL(ran), NAME_SIGNAL(copied), NAME_SIGNAL(count);
}
