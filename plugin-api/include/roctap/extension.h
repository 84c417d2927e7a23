/* What roctap's host offers beyond rocprofiler-sdk 1.0.
 *
 * AMD's host has none of these, so a tool that runs under both looks them up with dlsym. */
#ifndef ROCTAP_EXTENSION_H
#define ROCTAP_EXTENSION_H

#include <rocprofiler-sdk/fwd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Defined by a plugin, as its name. Such a tool starts before main, and after every other tool in
 * priority: plugins are numbered from 1000. */
__attribute__((visibility("default"))) extern const char roctap_plugin_info[];

/* Starts the plugins, and no other tool. The preload calls this before main. */
void roctap_start(void);

/* Has the callback run when the process ends through _exit, _Exit or quick_exit, where no finalizer
 * does. It needs the preload. The callback must be async-signal-safe, and may run in the child of
 * vfork. Up to 32 can be registered. */
rocprofiler_status_t roctap_at_immediate_exit(void (*callback)(void));

/* Has the callback run with 0 before each call of the exec family, and with 1 after one that fails.
 * The same rules hold. */
rocprofiler_status_t roctap_at_exec(void (*callback)(int has_failed));

/* Has the callback run when the program has waited for a child that ended, and with the process's own
 * id just before those of roctap_at_immediate_exit. The status is as waitpid gives it. The same rules
 * hold. */
rocprofiler_status_t roctap_at_ending(void (*callback)(int pid, int wait_status));

#ifdef __cplusplus
}
#endif

#endif
