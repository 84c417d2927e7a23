/* An HSA tool that comes before the host, and makes ROCr 6.3 look like other releases.
 *
 * A wait for several signals that times out is always fatal. LONGER_TABLE adds ROCm 10's functions,
 * EXTENSIONS_MAJOR gives that table another version, and COARSE_CLOCK is a kernel with timers of 4 ms. */
#define _GNU_SOURCE
#include "runtime.h"
#include "check.h"
#include <sys/syscall.h>
#include <time.h>

const uint32_t HSA_AMD_TOOL_PRIORITY = 1;
void *extensions[SLOTS];
hsa_agent_t npu;

enum { AGENT_INFO = 8, CREATE_QUEUE = 9 };
static void *real[SLOTS], *real_core[CREATE_QUEUE + 1];
#define REAL(table, slot, name) ((__typeof__(name) *)(table)[slot])

int clock_getres(clockid_t clock, struct timespec *step) {
    if (clock != CLOCK_BOOTTIME || !getenv("COARSE_CLOCK")) return (int)syscall(SYS_clock_getres, clock, step);
    *step = (struct timespec){0, 4000000};
    return 0;
}

static uint32_t wait_any(uint32_t count, hsa_signal_t *signals, hsa_signal_condition_t *conditions,
                         hsa_signal_value_t *values, uint64_t timeout, hsa_wait_state_t state,
                         hsa_signal_value_t *value) {
    uint32_t which =
        REAL(real, WAIT_ANY, hsa_amd_signal_wait_any)(count, signals, conditions, values, timeout, state, value);
    EXPECT(which < count);
    return which;
}

static hsa_status_t agent_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
    hsa_status_t status = REAL(real_core, AGENT_INFO, hsa_agent_get_info)(agent, attribute, value);
    if (agent.handle == npu.handle && attribute == HSA_AGENT_INFO_DEVICE) *(uint32_t *)value = 3;
    return status;
}

static hsa_status_t acquire(hsa_agent_t agent, uint32_t type, uint32_t priority, void *callback, void *data,
                            uint64_t flags, hsa_queue_t **queue) {
    EXPECT(priority == 1 && flags == 7);
    return REAL(real_core, CREATE_QUEUE, hsa_queue_create)(agent, 64, type, callback, data, 0, 0, queue);
}

static hsa_status_t create(hsa_agent_t agent, queue_description *all, uint32_t count) {
    hsa_status_t first_error = HSA_STATUS_SUCCESS;
    for (queue_description *one = all; one < all + count; one++) {
        one->queue = NULL;
        hsa_status_t status = REAL(real_core, CREATE_QUEUE, hsa_queue_create)(
            agent, one->ring_bytes / 64, one->type, one->callback, one->callback_data, 0, 0, &one->queue);
        if (!first_error) first_error = status;
    }
    return first_error;
}

static hsa_status_t copy(const batch *one, uint32_t count, uint32_t wait_count, const hsa_signal_t *wait_for) {
    EXPECT(count == 1);
    return REAL(real, COPY, hsa_amd_memory_async_copy)(one->to, one->to_agent, one->from, one->from_agent, one->bytes,
                                                       wait_count, wait_for, one->done);
}

static hsa_status_t set_priority(hsa_queue_t *queue, hsa_amd_queue_priority_t priority) {
    printf("priority %d for a queue of %u\n", priority, queue->size);
    return REAL(real, SET_PRIORITY, hsa_amd_queue_set_priority)(queue, priority);
}

static hsa_status_t set_mask(const hsa_queue_t *queue, uint32_t bits, const uint32_t *mask) {
    printf("mask %#x for a queue of %u\n", *mask, queue->size);
    return REAL(real, SET_MASK, hsa_amd_queue_cu_set_mask)(queue, bits, mask);
}

bool OnLoad(void **root) {
    void **core = root[2], **table = root[3];
    const char *major = getenv("EXTENSIONS_MAJOR");
    memcpy(real_core, core, sizeof real_core);
    memcpy(real, table, ((uint32_t *)table)[1]);
    core[AGENT_INFO] = agent_info;
    table[WAIT_ANY] = wait_any;
    if (major) ((uint32_t *)table)[0] = (uint32_t)strtoul(major, NULL, 10);
    if (getenv("LONGER_TABLE")) {
        root[3] = memcpy(extensions, table, ((uint32_t *)table)[1]);
        ((uint32_t *)root[3])[1] = sizeof extensions;
        extensions[SET_PRIORITY] = set_priority, extensions[SET_MASK] = set_mask;
        extensions[ACQUIRE_QUEUE] = acquire, extensions[COPY_BATCH] = copy, extensions[CREATE_QUEUES] = create;
    }
    return true;
}
