/* Lets a plugin hear what the program itself does: its instrumented functions, regions and threads.
 *
 * It needs the preload. AMD's host has none of this, so a plugin looks the function up with dlsym.
 *
 * A listener is called directly, on the program's thread, with no guard around it. That may be in
 * a signal handler or in malloc, inside another call of the same listener, or after the plugin was
 * finalized. It must keep errno, and must not itself be built with -finstrument-functions. */
#ifndef ROCTAP_PROGRAM_H
#define ROCTAP_PROGRAM_H

#include <rocprofiler-sdk/fwd.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A region's name. Each text has one of these, which is never freed, so its address identifies it.
 * A NUL follows the text. */
typedef struct {
    const char *text;
    size_t length;
} roctap_name_t;

/* More kinds may come. A listener returns 0 for one that it does not know. */
typedef enum {
    ROCTAP_PROGRAM_PUSH = 1,       /* The region `name` begins. */
    ROCTAP_PROGRAM_POP,            /* Its latest push on this thread ends, if there is one. */
    ROCTAP_PROGRAM_IS_THROTTLED,   /* Return 1 if `name` is throttled on this thread. */
    ROCTAP_PROGRAM_RESET_THROTTLE, /* `name` is to be timed again on this thread. */
    ROCTAP_PROGRAM_INIT,           /* An explicit init. `key` is its components, `value` its label. */
    ROCTAP_PROGRAM_FINALIZE,       /* The count of inits has gone back to zero. */
    ROCTAP_PROGRAM_SET,            /* The program gives `key` a `value`. Return 1 to take it. */
    ROCTAP_PROGRAM_ENVIRONMENT,    /* The program has set a variable through timemory's API. */
    ROCTAP_PROGRAM_JUMP,           /* longjmp is about to go to the stack pointer `stack`. */
    ROCTAP_PROGRAM_UNLOAD,         /* dlclose has unloaded a library. */
    ROCTAP_PROGRAM_THREAD,         /* This thread is new, and is about to run `function`. */
    ROCTAP_PROGRAM_ALONE,          /* A call follows that other threads would upset: an unshare or
                                      setns, or one that sets the user or groups. End yours, and wait
                                      until the kernel has let them go. Such calls may overlap, and may
                                      come from a child of vfork, which must leave your threads alone. */
    ROCTAP_PROGRAM_ALONE_END,      /* That call has returned, so they may start again. It also comes
                                      by itself in a child, once fork has returned there. */
    ROCTAP_PROGRAM_IGNORES_REGIONS,/* Asked as the listener is added. Return 1 if it has no use for
                                      regions. While all say so, a real timemory keeps its calls. */
    ROCTAP_PROGRAM_PARALLEL        /* This thread begins its part of the OpenMP parallel region whose
                                      code has the address `function`. A pop of `name`, which all such
                                      regions share, ends it. */
} roctap_program_event_kind_t;

/* In the flags of a push or a pop: every call of this region is to be timed. */
#define ROCTAP_PROGRAM_UNTHROTTLED 1u

/* Valid during the call. A field that the kind does not name is NULL, and so may be those of INIT. */
typedef struct {
    size_t size;
    uint32_t kind;
    uint32_t flags;
    const roctap_name_t *name;
    const char *key;
    const char *value;
    const void *stack;
    const void *function;
} roctap_program_event_t;

/* `function` and `call_site` are the compiler's arguments. `stack` is the hook's own stack pointer,
 * so it points at the hook's return address. `thread_data` is a word for this listener and this
 * thread, which is NULL at first. */
typedef void (*roctap_function_hook_t)(void *function, void *call_site, void *const *stack,
                                       void **thread_data);

/* `size` is that of the struct. Any function may be NULL. */
typedef struct {
    size_t size;
    roctap_function_hook_t enter;
    roctap_function_hook_t exit;
    int (*event)(const roctap_program_event_t *event);
} roctap_program_listener_t;

/* Copies the listener, which is never removed. Listeners are called in the order of their arrival,
 * and in reverse for a function's exit. The ninth gets ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES. */
rocprofiler_status_t roctap_listen_to_program(const roctap_program_listener_t *listener);

#ifdef __cplusplus
}
#endif

#endif
