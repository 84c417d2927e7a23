/* A plugin that prints all that it hears of the program, after its NAME.
 * With COPIES it listens that many more times, to nothing, and prints each status. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <roctap/extension.h>
#include <roctap/program.h>
#include <roctap/settings.h>

#include "check.h"

#ifndef NAME
#define NAME "a"
#endif

const char roctap_plugin_info[] = NAME;

#define SAY(format, ...)                              \
    do {                                              \
        int before = errno;                           \
        dprintf(1, NAME " " format "\n", __VA_ARGS__); \
        errno = before;                               \
    } while (0)

static const char *name_at(const void *address) {
    Dl_info info;
    return dladdr(address, &info) && info.dli_sname ? info.dli_sname : "?";
}

/* The stack pointer in the function that was entered at each depth. */
static __thread const void *stacks[16];

/* The thread's word holds its depth. */
static void enter(void *function, void *call_site, void *const *stack, void **word) {
    uintptr_t depth = (uintptr_t)*word;
    EXPECT(call_site && depth < 16 && !strcmp(name_at(*stack), name_at(function)));
    stacks[depth] = stack + 1;
    *word = (void *)(depth + 1);
    SAY("enter %s %zu", name_at(function), depth);
}

static void leave(void *function, void *call_site, void *const *stack, void **word) {
    uintptr_t depth = (uintptr_t)*word;
    while (depth > 0 && stacks[--depth] != stack + 1) continue;
    EXPECT(call_site && stacks[depth] == stack + 1);
    *word = (void *)depth;
    SAY("exit %s %zu", name_at(function), depth);
}

static int hear(const roctap_program_event_t *event) {
    static const char *const kinds[] = {"",         "push", "pop",         "is_throttled", "reset", "init",
                                        "finalize", "set",  "environment", "jump",         "unload"};
    EXPECT(event->size == sizeof *event && event->kind >= 1);
#ifdef NO_REGIONS
    if (event->kind == ROCTAP_PROGRAM_IGNORES_REGIONS) return 1;
#endif
    if (event->kind > ROCTAP_PROGRAM_UNLOAD) return 0;
    const char *kind = kinds[event->kind];
    if (event->kind == ROCTAP_PROGRAM_JUMP) {
        size_t depth = 0;
        while (depth < 16 && stacks[depth] != event->stack) depth++;
        SAY("jump to %zu", depth);
    } else if (event->name) {
        EXPECT(strlen(event->name->text) == event->name->length);
        SAY("%s %s%s", kind, event->name->text, event->flags & ROCTAP_PROGRAM_UNTHROTTLED ? " unthrottled" : "");
    } else if (event->key || event->value) {
        SAY("%s %s %s", kind, event->key ? event->key : "NULL", event->value ? event->value : "NULL");
    } else {
        SAY("%s", kind);
    }
    /* It says yes to what bears its own name. */
    const char *subject = event->name ? event->name->text : event->key;
    return subject && !strcmp(subject, NAME);
}

static void on_immediate_exit(void) { SAY("%s", "immediate exit"); }

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)finalize, (void)data;
    roctap_program_listener_t listener = {sizeof listener, enter, leave, hear}, too_short = {8, enter, leave, hear};
    EXPECT(roctap_listen_to_program(NULL) == ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT);
    EXPECT(roctap_listen_to_program(&too_short) == ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT);
    OK(roctap_listen_to_program(&listener));
    OK(roctap_at_immediate_exit(on_immediate_exit));
#ifdef COPIES
    roctap_program_listener_t deaf = {sizeof deaf, NULL, NULL, NULL};
    for (int copy = 0; copy < COPIES; copy++) SAY("%s", rocprofiler_get_status_name(roctap_listen_to_program(&deaf)));
    SAY("given %d %d %d %d", roctap_setting_is_given("tracer.max_depth"), roctap_setting_is_given("tracer.throttle_ns"),
        roctap_setting_is_given("a.unset"), roctap_setting_is_given(NULL));
#endif
    return 0;
}

TOOL(rocprofiler_configure, initialize, NULL)
