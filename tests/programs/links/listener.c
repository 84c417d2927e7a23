/* A plugin that prints the waits which roctap/dependencies.h tells of, through two listeners. */
#include <roctap/dependencies.h>
#include <roctap/extension.h>

#include "check.h"

const char roctap_plugin_info[] = "listener";

static void on_wait(const roctap_wait_event_t *event, uint64_t *data) {
    const char *kinds[] = {[ROCTAP_WAIT_BEGIN] = "begin", [ROCTAP_WAIT_END] = "end", [ROCTAP_WAIT_GIVE_UP] = "give up"};
    const char *objects[] = {[ROCTAP_ON_LOCK] = "lock", [ROCTAP_ON_CONDITION] = "condition", [ROCTAP_ON_SEMAPHORE] = "semaphore"};
    EXPECT(event->size == sizeof *event && event->object && event->code);
    fprintf(stderr, "%s %s %d%s\n", kinds[event->kind], objects[event->on], (int)(*data)++, event->mutex ? " mutex" : "");
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    roctap_dependency_listener_t listener = {sizeof listener, on_wait, NULL}, idle = {.size = sizeof idle}, too_short = {0};
    (void)finalize, (void)data;
    EXPECT(roctap_listen_to_dependencies(NULL) == ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT);
    EXPECT(roctap_listen_to_dependencies(&too_short) == ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT);
    for (int copy = 0; copy < 8; copy++) OK(roctap_listen_to_dependencies(copy % 4 == 3 ? &listener : &idle));
    EXPECT(roctap_listen_to_dependencies(&idle) == ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
    return 0;
}

TOOL(rocprofiler_configure, initialize, NULL)
