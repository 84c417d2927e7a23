/* Lets a plugin hear what no API call shows of the order of work: threads that wait for one another,
 * and the packets of the GPU's queues.
 *
 * Waits need the preload. AMD's host has none of this, so a plugin looks the function up with dlsym.
 * Nothing that a tool does in a callback is reported. */
#ifndef ROCTAP_DEPENDENCIES_H
#define ROCTAP_DEPENDENCIES_H

#include <rocprofiler-sdk/fwd.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* More of both may come. A listener ignores those that it does not know. */
typedef enum {
    ROCTAP_WAIT_POST = 1, /* The thread is about to let a waiter go on. */
    ROCTAP_WAIT_BEGIN,    /* It is about to block. No end follows if it fails or is cancelled. */
    ROCTAP_WAIT_END,      /* It has what it waited for. */
    ROCTAP_WAIT_GIVE_UP   /* It has timed out, or a signal has interrupted it. */
} roctap_wait_event_kind_t;

typedef enum {
    ROCTAP_ON_LOCK = 1,     /* A contended mutex or read-write lock. */
    ROCTAP_ON_CONDITION,    /* A condition variable. A post wakes one waiter. */
    ROCTAP_ON_BROADCAST,    /* Only posted. It wakes every waiter of that condition variable. */
    ROCTAP_ON_SEMAPHORE,    /* A semaphore that has nothing left. */
    ROCTAP_ON_BARRIER,      /* Only waited for, by each thread that arrives. */
    ROCTAP_ON_THREAD_START, /* The creator posts a unique number, and the new thread waits for it. */
    ROCTAP_ON_THREAD_END,   /* Only waited for, by a join. The object is the pthread_t. */
    ROCTAP_ON_GPU,          /* Only waited for, by the host: the work in flight before a tool ends. */
    ROCTAP_ON_HANDLER       /* The object is an HSA signal. A post registers a handler for it. On the
                               runtime's thread a wait ends before the handler runs, and the next one
                               begins after it. `data` lasts from the post for as long as the handler. */
} roctap_wait_object_t;

/* Valid during the call. */
typedef struct {
    size_t size;
    uint32_t kind;
    uint32_t on;
    uint64_t object;  /* Its address, unless `on` says otherwise. */
    uint64_t mutex;   /* After a wait on a condition variable, the mutex that is held again. Else 0. */
    const void *code; /* The call's return address. For a thread's start, its routine. Or NULL. */
} roctap_wait_event_t;

/* Valid during the call. */
typedef struct {
    size_t size;
    const void *packet; /* The 64 bytes of the AQL packet, as the program wrote them. */
    uint64_t queue_id;
    uint64_t dispatch_id;    /* That of the queue's latest kernel, which may be this packet, or 0. */
    uint64_t correlation_id; /* That of the call which reserved the packet's slot, or 0. */
} roctap_packet_event_t;

/* `size` is that of the struct. Either function may be NULL.
 *
 * `wait` is called under the rules of roctap/program.h: directly, and perhaps inside malloc or a
 * signal handler. `data` is a word for this listener, which is 0 at first and lasts to the wait's end.
 *
 * `packet` is called before the GPU can see the packet, in the order of its queue, on whichever thread
 * submits it. It is called only while some tool traces kernels. */
typedef struct {
    size_t size;
    void (*wait)(const roctap_wait_event_t *event, uint64_t *data);
    void (*packet)(const roctap_packet_event_t *event);
} roctap_dependency_listener_t;

/* Copies the listener, which is never removed, and so may be called after its plugin was finalized.
 * The ninth gets ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES. */
rocprofiler_status_t roctap_listen_to_dependencies(const roctap_dependency_listener_t *listener);

#ifdef __cplusplus
}
#endif

#endif
