/* A plugin that notes each new thread for the program to ask about, and prints when the process must be alone.
 * It does on a new thread what the preload must hide: it sets errno and reaches a cancellation point. */
#include <errno.h>
#include <limits.h>
#include <roctap/program.h>

#include "check.h"

const char roctap_plugin_info[] = "threads";

static __thread __attribute__((tls_model("initial-exec"))) const void *announced;

/* The start routine that this thread was announced with, if it was. */
const void *announced_routine(void) { return announced; }

static int hear(const roctap_program_event_t *event) {
    EXPECT(event->size == sizeof *event && (event->kind == ROCTAP_PROGRAM_THREAD) == (event->function != NULL));
    if (event->kind == ROCTAP_PROGRAM_THREAD) {
        EXPECT(!announced);
        announced = event->function;
        close(INT_MAX);
    } else if (event->kind == ROCTAP_PROGRAM_ALONE || event->kind == ROCTAP_PROGRAM_ALONE_END) {
        dprintf(1, event->kind == ROCTAP_PROGRAM_ALONE ? "(" : ")");
        errno = EDOM;
    }
    return 0;
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)finalize, (void)data;
    roctap_program_listener_t listener = {sizeof listener, NULL, NULL, hear};
    return roctap_listen_to_program(&listener);
}

TOOL(rocprofiler_configure, initialize, NULL)
