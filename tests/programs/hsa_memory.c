/* Allocates and frees in every way that HSA offers, for device_tool.c to report.
 * Prints each address after the fact, as "= ADDRESS". */
#include "check.h"
#include <errno.h>
#include <hsa/hsa_ext_amd.h>

void join_late(void), flush_records(void);

static hsa_agent_t agents[3];

static hsa_status_t note_agent(hsa_agent_t agent, void *count) {
    agents[(*(int *)count)++] = agent;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t first_pool(hsa_amd_memory_pool_t pool, void *out) {
    *(hsa_amd_memory_pool_t *)out = pool;
    return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t kernarg_region(hsa_region_t region, void *out) {
    uint32_t flags = 0;
    hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
    if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) *(hsa_region_t *)out = region;
    return HSA_STATUS_SUCCESS;
}

static hsa_amd_memory_pool_t pool_of(int agent) {
    hsa_amd_memory_pool_t pool = {0};
    hsa_amd_agent_iterate_memory_pools(agents[agent], first_pool, &pool);
    return pool;
}

static void start(void) {
    int count = 0;
    OK(hsa_init() || hsa_iterate_agents(note_agent, &count));
}

static void from_pool(int agent, size_t bytes) {
    void *memory = NULL;
    OK(hsa_amd_memory_pool_allocate(pool_of(agent), bytes, 0, &memory));
    errno = EDOM;
    OK(hsa_amd_memory_pool_free(memory));
    EXPECT(errno == EDOM);
    printf("= %p\n", memory);
}

int main(void) {
    hsa_amd_vmem_alloc_handle_t handle;
    hsa_region_t region = {0};
    void *memory = NULL;
    start();
    join_late();
    from_pool(0, 4096);
    from_pool(2, 4 << 20);

    /* A GPU lists system memory among its regions, but it is the CPU's. */
    OK(hsa_agent_iterate_regions(agents[1], kernarg_region, &region));
    OK(hsa_memory_allocate(region, 100, &memory) || hsa_memory_free(memory));
    printf("= %p\n", memory);

    OK(hsa_amd_vmem_handle_create(pool_of(1), 2 << 20, MEMORY_TYPE_NONE, 0, &handle));
    OK(hsa_amd_vmem_handle_release(handle));
    printf("= %#lx\n", handle.handle);

    EXPECT(hsa_amd_memory_pool_allocate(pool_of(1), 1ul << 40, 0, &memory));
    EXPECT(hsa_amd_memory_pool_allocate((hsa_amd_memory_pool_t){0}, 8, 0, NULL));

    /* The pools of a second run of the runtime are new ones. */
    OK(hsa_shut_down());
    start();
    from_pool(1, 8 << 20);
    flush_records();
    puts("flushed");
    return hsa_shut_down();
}
