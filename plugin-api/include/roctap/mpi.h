/* Lets a plugin hear MPI calls, and the messages and collectives that they make.
 *
 * Both kinds are for rocprofiler_configure_callback_tracing_service, and their operations are named by
 * rocprofiler_query_callback_tracing_kind_operation_name. They need the preload and roctap's host, and
 * a tool must subscribe before the program's first MPI call: see roctap_plugin_info. */
#ifndef ROCTAP_MPI_H
#define ROCTAP_MPI_H

#include <rocprofiler-sdk/fwd.h>
#include <stddef.h>
#include <stdint.h>

/* The entry and the exit of a call. The payload is a roctap_mpi_call_t. */
#define ROCTAP_CALLBACK_TRACING_MPI_API ((rocprofiler_callback_tracing_kind_t)1024)
/* What a call did, after MPI has returned and before the call's exit, with its correlation id. */
#define ROCTAP_CALLBACK_TRACING_MPI_EVENT ((rocprofiler_callback_tracing_kind_t)1025)

/* A wildcard for a peer or a tag. */
#define ROCTAP_MPI_ANY UINT32_MAX

/* The operations of events. More may come. */
typedef enum {
    ROCTAP_MPI_START = 1,    /* MPI has started. The payload is the world, without its members. */
    ROCTAP_MPI_COMMUNICATOR, /* A new roctap_mpi_communicator_t. */
    ROCTAP_MPI_SEND,         /* The payload of this and the rest is a roctap_mpi_step_t. */
    ROCTAP_MPI_RECEIVE,      /* With a request, it has what was asked for. Without, what came. */
    ROCTAP_MPI_COLLECTIVE,   /* One member's part in a collective. */
    ROCTAP_MPI_COMPLETE      /* A request whose start some tool heard is over. */
} roctap_mpi_operation_t;

/* Who cannot finish a collective before whom has begun it. */
typedef enum {
    ROCTAP_MPI_LOOSE,     /* No member is known to wait for another. */
    ROCTAP_MPI_ALL,       /* All wait for all. */
    ROCTAP_MPI_FROM_ROOT, /* All wait for the root. */
    ROCTAP_MPI_TO_ROOT,   /* The root waits for all. */
    ROCTAP_MPI_PREFIX     /* Each waits for the lower ranks. */
} roctap_mpi_pattern_t;

/* Each payload is valid during the callback, and starts with its own size. */
typedef struct {
    size_t size;
    const uintptr_t *arguments; /* Those of the C function. The high half of an int means nothing. */
    uint32_t argument_count;
    int32_t result; /* At the exit. */
} roctap_mpi_call_t;

typedef struct {
    size_t size;
    uint64_t id;             /* What steps call it. It counts from 1 in each process. */
    uint64_t key;            /* The same for all members, and for no other of their launch. */
    const uint32_t *members; /* The world rank of each, this side's first. */
    uint32_t rank;
    uint32_t local_size;
    uint32_t remote_size; /* That of the other side of an intercommunicator, or 0. */
} roctap_mpi_communicator_t;

/* What does not apply is 0. */
typedef struct {
    size_t size;
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t communicator;
    uint64_t request; /* 0 if the step is over. Otherwise a completion with this number follows. */
    uint64_t number;  /* How many collectives the communicator had before. */
    uint64_t sent_bytes;
    uint64_t received_bytes;
    uint32_t peer; /* The other end's rank in the communicator, or the root's. */
    uint32_t tag;
    uint32_t pattern;
    uint32_t has_message; /* For a completion: 1 if peer, tag and received_bytes describe one. */
} roctap_mpi_step_t;

#endif
