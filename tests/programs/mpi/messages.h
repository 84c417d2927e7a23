/* Every kind of send, receive and completion, in a ring of four ranks. */
#include "expect.h"

#define NEXT ((me + 1) % 4)
#define LAST ((me + 3) % 4)
#define NO_STATUS MPI_STATUS_IGNORE
/* A variable, since gcc takes MPICH's constant for an array of no length. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

static int out[64], in[8][64];

static inline void post(int tag, MPI_Request *request) {
    COUNTED(MPI_Irecv, (in[tag % 8], 64, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, request),
            "+recv 1 * %d 256", tag);
}

static inline void send_next(int tag, int count) {
    COUNTED(MPI_Send, (out, count, MPI_INT, NEXT, tag, WORLD), "send 1 %d %d %d", NEXT, tag, 4 * count);
}

static inline void blocking(void) {
    static char space[4096];
    MPI_Status status;
    MPI_Datatype strided;
    MPI_Type_vector(3, 2, 5, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Buffer_attach(space, sizeof space);
    COUNTED(MPI_Bsend, (out, 2, strided, NEXT, 1, WORLD), "send 1 %d 1 48", NEXT);
    COUNTED(MPI_Recv, (in, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, NO_STATUS),
            "recv 1 %d 1 48", LAST);
    barrier();
    if (me % 2) {
        COUNTED(MPI_Ssend, (out, 5, MPI_DOUBLE, me - 1, 2, WORLD), "send 1 %d 2 40", me - 1);
    } else {
        COUNTED(MPI_Recv, (in, 9, MPI_DOUBLE, MPI_ANY_SOURCE, 2, WORLD, &status), "recv 1 %d 2 40", me + 1);
        REQUIRE(status.MPI_SOURCE == me + 1 && status.MPI_TAG == 2);
    }
    COUNTED(MPI_Sendrecv, (out, me, MPI_INT, NEXT, 3, in, 9, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, NO_STATUS),
            "send 1 %d 3 %d;recv 1 %d 3 %d", NEXT, 4 * me, LAST, 4 * LAST);
    COUNTED(MPI_Sendrecv_replace, (in, 1, strided, LAST, 4, NEXT, MPI_ANY_TAG, WORLD, &status),
            "send 1 %d 4 24;recv 1 %d 4 24", LAST, NEXT);
    MPI_Type_free(&strided);
}

static inline void with_no_process(void) {
    MPI_Request requests[2];
    COUNTED(MPI_Send, (out, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD), "");
    COUNTED(MPI_Recv, (in, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD, NO_STATUS), "");
    COUNTED(MPI_Isend, (out, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD, &requests[0]), "");
    COUNTED(MPI_Irecv, (in, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD, &requests[1]), "");
    DO(MPI_Waitall, (2, requests, no_statuses), "");
    const int to = me % 2 ? MPI_PROC_NULL : me + 1, from = me % 2 ? me - 1 : MPI_PROC_NULL;
    COUNTED(MPI_Sendrecv, (out, 1, MPI_INT, to, 6, in, 1, MPI_INT, from, 6, WORLD, NO_STATUS),
            me % 2 ? "recv 1 %d 6 4" : "send 1 %d 6 4", me ^ 1);
}

static inline void waits(void) {
    MPI_Request all[5];
    MPI_Status statuses[3];
    int index, count, indices[3];
    post(10, &all[0]);
    post(11, &all[2]);
    post(12, &all[4]);
    barrier();
    COUNTED(MPI_Isend, (out, 1, MPI_INT, NEXT, 10, WORLD, &all[1]), "+send 1 %d 10 4", NEXT);
    COUNTED(MPI_Irsend, (out, 2, MPI_INT, NEXT, 11, WORLD, &all[3]), "+send 1 %d 11 8", NEXT);
    COUNTED(MPI_Rsend, (out, 3, MPI_INT, NEXT, 12, WORLD), "send 1 %d 12 12", NEXT);
    DO(MPI_Waitall, (4, all, no_statuses), "got %d 10 4;done;got %d 11 8;done", LAST, LAST);
    DO(MPI_Waitany, (5, all, &index, NO_STATUS), "got %d 12 12", LAST);
    DO(MPI_Waitany, (5, all, &index, NO_STATUS), "");

    /* The status of the only one that is over comes first. */
    post(13, &all[0]);
    post(14, &all[2]);
    COUNTED(MPI_Issend, (out, 4, MPI_INT, NEXT, 14, WORLD, &all[4]), "+send 1 %d 14 16", NEXT);
    DO(MPI_Waitsome, (3, all, &count, indices, statuses), "got %d 14 16", LAST);
    REQUIRE(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 14);
    DO(MPI_Wait, (&all[4], NO_STATUS), "done");
    barrier();
    COUNTED(MPI_Ibsend, (out, 5, MPI_INT, NEXT, 13, WORLD, &all[1]), "+send 1 %d 13 20", NEXT);
    DO(MPI_Request_free, (&all[1]), "done");
    DO(MPI_Wait, (&all[0], NO_STATUS), "got %d 13 20", LAST);

    post(15, &all[0]);
    DO(MPI_Cancel, (&all[0]), "");
    DO(MPI_Wait, (&all[0], NO_STATUS), "done");
}

static inline void tests(void) {
    MPI_Request pair[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int index, indices[2];
    for (int tag = 20; tag < 25; tag++) {
        post(tag, &pair[1]);
        /* The first test comes before the message is sent, and so must fail. */
        for (int flag = 0, tries = 0; !flag; tries++) {
#define OUTCOME flag ? "got %d %d 8" : "", LAST, tag
            if (tag == 20) DO(MPI_Test, (&pair[1], &flag, NO_STATUS), OUTCOME);
            if (tag == 21) DO(MPI_Testall, (2, pair, &flag, no_statuses), OUTCOME);
            if (tag == 22) DO(MPI_Testany, (2, pair, &index, &flag, NO_STATUS), OUTCOME);
            if (tag == 23) DO(MPI_Testsome, (2, pair, &flag, indices, no_statuses), OUTCOME);
            if (tag == 24) DO(MPI_Request_get_status, (pair[1], &flag, NO_STATUS), OUTCOME);
            if (tries == 0) {
                REQUIRE(!flag);
                barrier();
                send_next(tag, 2);
            }
            if (!flag) usleep(200);
        }
    }
    DO(MPI_Wait, (&pair[1], NO_STATUS), "");
}

static inline void persistent(void) {
    MPI_Request pair[2];
    COUNTED(MPI_Recv_init, (in, 9, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &pair[0]), "");
    COUNTED(MPI_Send_init, (out, 3, MPI_INT, NEXT, 30, WORLD, &pair[1]), "");
    DO(MPI_Startall, (2, pair), "+recv 1 * 30 36;+send 1 %d 30 12", NEXT);
    DO(MPI_Waitall, (2, pair, no_statuses), "got %d 30 12;done", LAST);
    DO(MPI_Waitall, (2, pair, no_statuses), "");
    DO(MPI_Start, (&pair[1]), "+send 1 %d 30 12", NEXT);
    DO(MPI_Start, (&pair[0]), "+recv 1 * 30 36");
    DO(MPI_Wait, (&pair[0], NO_STATUS), "got %d 30 12", LAST);
    DO(MPI_Wait, (&pair[1], NO_STATUS), "done");
    DO(MPI_Request_free, (&pair[0]), "");
    DO(MPI_Request_free, (&pair[1]), "");
    /* These may have the same handles, and must not have their plans. */
    COUNTED(MPI_Recv_init, (in, 1, MPI_INT, MPI_PROC_NULL, 31, WORLD, &pair[0]), "");
    COUNTED(MPI_Ssend_init, (out, 1, MPI_INT, MPI_PROC_NULL, 31, WORLD, &pair[1]), "");
    DO(MPI_Startall, (2, pair), "");
    DO(MPI_Waitall, (2, pair, no_statuses), "");
    DO(MPI_Request_free, (&pair[0]), "");
    DO(MPI_Request_free, (&pair[1]), "");
}

static inline void probes(void) {
    MPI_Message message;
    MPI_Request request;
    int flag;
    DO(MPI_Improbe, (LAST, 42, WORLD, &flag, &message, NO_STATUS), "");
    DO(MPI_Mprobe, (MPI_PROC_NULL, 42, WORLD, &message, NO_STATUS), "");
    barrier();
    for (int tag = 40; tag < 43; tag++) {
        COUNTED(MPI_Bsend, (out, tag, MPI_CHAR, NEXT, tag, WORLD), "send 1 %d %d %d", NEXT, tag, tag);
    }
    DO(MPI_Probe, (LAST, 42, WORLD, NO_STATUS), "");
    DO(MPI_Iprobe, (LAST, 40, WORLD, &flag, NO_STATUS), "");
    COUNTED(MPI_Recv, (in, 64, MPI_CHAR, LAST, 40, WORLD, NO_STATUS), "recv 1 %d 40 40", LAST);
    DO(MPI_Mprobe, (MPI_ANY_SOURCE, 41, WORLD, &message, NO_STATUS), "recv 1 %d 41 41", LAST);
    COUNTED(MPI_Mrecv, (in, 64, MPI_CHAR, &message, NO_STATUS), "");
    DO(MPI_Improbe, (LAST, MPI_ANY_TAG, WORLD, &flag, &message, NO_STATUS), "recv 1 %d 42 42", LAST);
    COUNTED(MPI_Imrecv, (in, 64, MPI_CHAR, &message, &request), "");
    DO(MPI_Wait, (&request, NO_STATUS), "");
}

static inline void both_at_once(void) {
    MPI_Request request;
    COUNTED(MPI_Isendrecv, (out, 3, MPI_INT, NEXT, 50, in, 3, MPI_INT, LAST, 50, WORLD, &request),
            "+send 1 %d 50 12;+recv 1 %d 50 12", NEXT, LAST);
    DO(MPI_Wait, (&request, NO_STATUS), "done;got %d 50 12", LAST);
    COUNTED(MPI_Isendrecv_replace, (in, 2, MPI_INT, LAST, 51, NEXT, 51, WORLD, &request),
            "+send 1 %d 51 8;+recv 1 %d 51 8", LAST, NEXT);
    DO(MPI_Wait, (&request, NO_STATUS), "done;got %d 51 8", NEXT);
}

/* The program gets the errors that it would have, and a receive that fails is over with no message. */
static inline void failures(void) {
    MPI_Request pair[2];
    int kind;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Send(out, 1, MPI_DATATYPE_NULL, NEXT, 60, WORLD), &kind);
    REQUIRE(kind == MPI_ERR_TYPE);
    expect("MPI_Send", "");
    REQUIRE(MPI_Wait(NULL, NO_STATUS) != MPI_SUCCESS);
    expect("MPI_Wait", "");

    post(61, &pair[0]);
    COUNTED(MPI_Irecv, (in, 1, MPI_INT, LAST, 62, WORLD, &pair[1]), "+recv 1 %d 62 4", LAST);
    send_next(61, 1);
    send_next(62, 2);
    MPI_Error_class(MPI_Waitall(2, pair, no_statuses), &kind);
    REQUIRE(kind == MPI_ERR_IN_STATUS);
    expect("MPI_Waitall", "got %d 61 4;done", LAST);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static inline void messages(void) {
    void (*const parts[])(void) = {blocking,   with_no_process, waits,        tests,
                                   persistent, probes,          both_at_once, failures};
    for (size_t at = 0; at < sizeof parts / sizeof *parts; at++) {
        parts[at]();
        barrier();
    }
}
