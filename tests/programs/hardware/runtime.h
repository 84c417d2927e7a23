/* What runtime.c adds to the HSA runtime, with the layouts of ROCm 10's headers. */
#pragma once
#include <hsa/hsa_ext_amd.h>

typedef struct {
    uint16_t version, flags;
    uint8_t engine, reserved_header[3];
    uint32_t ring_bytes, priority;
    void *callback, *callback_data;
    hsa_queue_t *queue;
    const uint32_t *cu_mask;
    uint32_t type, private_bytes, cu_mask_bits, reserved[9];
} queue_description;

typedef hsa_status_t create_queues(hsa_agent_t, queue_description *, uint32_t);
typedef hsa_status_t acquire_queue(hsa_agent_t, uint32_t, uint32_t, void *, void *, uint64_t, hsa_queue_t **);

/* The real one takes a list, whose layout the host does not know either. */
typedef struct {
    void *to, *from;
    hsa_agent_t to_agent, from_agent;
    size_t bytes;
    hsa_signal_t done;
} batch;
typedef hsa_status_t copy_batch(const batch *, uint32_t, uint32_t, const hsa_signal_t *);

/* Slots of the table of AMD's extensions, counted in words from its start. */
enum { COPY_TIME = 7, WAIT_ANY = 11, SET_MASK = 12, COPY = 17, ADD_INTERCEPTOR = 40, SET_PRIORITY = 41 };
enum { ACQUIRE_QUEUE = 78, COPY_BATCH = 80, CREATE_QUEUES = 88, SLOTS = 96 };

/* The longer table, with LONGER_TABLE set. */
extern void *extensions[SLOTS];
/* An agent that is to pass for an NPU. */
extern hsa_agent_t npu;
