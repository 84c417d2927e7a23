/* An HSA tool that stands in for rocprofiler-register, and raises scratch events that the virtual
 * GPU cannot provoke. It counts the events that reach a handler of its own, which came first.
 * With OLD_ROOT set, the root table ends before the tools table, as an old runtime's does. */
#define _GNU_SOURCE
#include "check.h"
#include <hsa/hsa_amd_tool.h>
#include <sys/mman.h>

typedef struct {
    uint32_t version[4];
    hsa_amd_tool_event handlers[6];
} tools_table;

void flush_records(void);

const uint32_t HSA_AMD_TOOL_PRIORITY = 1;
static tools_table *tools;
static int passed_on;

static hsa_status_t count(hsa_amd_tool_event_t event) {
    passed_on += event.none->kind != HSA_AMD_TOOL_EVENT_MIN;
    return HSA_STATUS_SUCCESS;
}

bool OnLoad(void **root) {
    tools = root[6];
    for (int i = 0; i < 6; i++) tools->handlers[i] = count;
    if (getenv("OLD_ROOT")) {
        char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        EXPECT(pages && pages != MAP_FAILED);
        OK(mprotect(pages + 4096, 4096, PROT_NONE));
        root = memcpy(pages + 4096 - 48, root, 48);
        ((uint32_t *)root)[1] = 48;
    }
    OK(rocprofiler_set_api_table("hsa", 10000, 0, (void **)&root, 1));
    return true;
}

static void inject(hsa_amd_tool_event_kind_t kind, const hsa_queue_t *queue, int flags) {
    /* As ROCr 6.3 may, this names a later packet at the end than at the start. */
    hsa_amd_event_scratch_alloc_end_t event = {kind, queue, flags, 6 + kind, 4096, 3};
    OK(tools->handlers[kind - 1]((hsa_amd_tool_event_t){.scratch_alloc_end = &event}));
}

static hsa_status_t last_agent(hsa_agent_t agent, void *out) {
    *(hsa_agent_t *)out = agent;
    return HSA_STATUS_SUCCESS;
}

#define EVENT(name) HSA_AMD_TOOL_EVENT_SCRATCH_##name

void inject_scratch_events(void) {
    hsa_agent_t gpu = {0};
    hsa_queue_t *queue, unknown = {0};
    OK(hsa_iterate_agents(last_agent, &gpu));
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
    /* Newer runtimes free and reclaim in the middle of an allocation. */
    inject(EVENT(ALLOC_START), queue, 0);
    inject(EVENT(ASYNC_RECLAIM_START), queue, HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_ALT);
    inject(EVENT(ASYNC_RECLAIM_END), queue, HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_ALT);
    inject(EVENT(ALLOC_END), queue, HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_USE_ONCE);
    /* An end whose start came before the tool, and a start that is repeated. */
    inject(EVENT(FREE_END), queue, 0);
    inject(EVENT(FREE_START), &unknown, 0);
    inject(EVENT(FREE_START), &unknown, 0);
    inject(EVENT(FREE_END), &unknown, 0);
    OK(hsa_queue_destroy(queue));
    flush_records();
    printf("passed on %d\n", passed_on);
    passed_on = 0;
}
