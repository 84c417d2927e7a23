/* Every collective in each of its three forms, among four ranks. */
#include "expect.h"

/* The communicator that the macros use, with its id, its next number and its line of members. */
static MPI_Comm on;
static int on_id, *on_turn;
static const char *on_members;

static double given[64], taken[64];

#define ITEMS(...) __VA_ARGS__
#define SHARE "coll %d %d %s %d %d %d"

/* One rank after another is late, which shows a pattern that does not hold. */
static inline void dawdle(void) {
    if (*on_turn % 5 == me) usleep(1000);
}

#define ONCE(function, arguments, ...)                                                     \
    do {                                                                                   \
        dawdle();                                                                          \
        COUNTED(function, (ITEMS arguments, on), SHARE, on_id, (*on_turn)++, __VA_ARGS__); \
    } while (0)

#define THRICE(function, nonblocking, arguments, ...)                                      \
    do {                                                                                   \
        MPI_Request request;                                                               \
        ONCE(function, arguments, __VA_ARGS__);                                            \
        COUNTED(nonblocking, (ITEMS arguments, on, &request), "+" SHARE, on_id,            \
                (*on_turn)++, __VA_ARGS__);                                                \
        DO(MPI_Wait, (&request, MPI_STATUS_IGNORE), "done");                               \
        COUNTED(function##_init, (ITEMS arguments, on, MPI_INFO_NULL, &request),           \
                "coll %d %d Loose 0 0 0;new %d %d %s", on_id, (*on_turn)++, ++last_id, me, \
                on_members);                                                               \
        for (int number = 0; number < 2; number++) {                                       \
            DO(MPI_Start, (&request), "+" SHARE, last_id, number, __VA_ARGS__);            \
            DO(MPI_Wait, (&request, MPI_STATUS_IGNORE), "done");                           \
        }                                                                                  \
        DO(MPI_Request_free, (&request), "");                                              \
    } while (0)

static const count_t rising[4] = {1, 2, 3, 4}, gapped[4] = {1, 0, 1, 1};
static const offset_t places[4] = {0, 4, 8, 12};

/* What only the root needs is nonsense on the other ranks. */
#define ROOTS(value, otherwise) (me == 2 ? (value) : (otherwise))
#define ROOTS_TYPE ROOTS(MPI_INT, MPI_DATATYPE_NULL)

static inline void rooted(void) {
    THRICE(MPI_Bcast, MPI_Ibcast, (given, 3, MPI_DOUBLE, 2), "FromRoot", 2, ROOTS(24, 0), ROOTS(0, 24));
    THRICE(MPI_Reduce, MPI_Ireduce, (given, taken, 5, MPI_INT, MPI_SUM, 2), "ToRoot", 2, 20, ROOTS(20, 0));
    THRICE(MPI_Gather, MPI_Igather, (given, 2, MPI_INT, taken, ROOTS(2, 99), ROOTS_TYPE, 2),
           "ToRoot", 2, 8, ROOTS(32, 0));
    THRICE(MPI_Scatter, MPI_Iscatter, (given, ROOTS(2, 99), ROOTS_TYPE, taken, 2, MPI_INT, 2),
           "FromRoot", 2, ROOTS(32, 0), 8);
    THRICE(MPI_Gatherv, MPI_Igatherv,
           (given, me + 1, MPI_INT, taken, ROOTS(rising, NULL), ROOTS(places, NULL), ROOTS_TYPE, 2),
           "Loose", 2, 4 * me + 4, ROOTS(40, 0));
    THRICE(MPI_Scatterv, MPI_Iscatterv,
           (given, ROOTS(rising, NULL), ROOTS(places, NULL), ROOTS_TYPE, taken, me + 1, MPI_INT, 2),
           "Loose", 2, ROOTS(40, 0), 4 * me + 4);
    ONCE(MPI_Bcast, (given, 0, MPI_INT, 2), "Loose", 2, 0, 0);
}

static inline void among_all(void) {
    const count_t mine[4] = {me + 1, me + 1, me + 1, me + 1}, ones[4] = {1, 1, 1, 1};
    const offset_t bytes_in[4] = {0, 8, 16, 24};
    const MPI_Datatype types[4] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    const MPI_Datatype my_types[4] = {types[me], types[me], types[me], types[me]};
    THRICE(MPI_Allreduce, MPI_Iallreduce, (given, taken, 3, MPI_DOUBLE, MPI_SUM), "All", 0, 24, 24);
    THRICE(MPI_Allgather, MPI_Iallgather, (given, 2, MPI_INT, taken, 2, MPI_INT), "All", 0, 8, 32);
    THRICE(MPI_Allgatherv, MPI_Iallgatherv, (given, me + 1, MPI_INT, taken, rising, places, MPI_INT),
           "All", 0, 4 * me + 4, 40);
    THRICE(MPI_Alltoall, MPI_Ialltoall, (given, 3, MPI_INT, taken, 3, MPI_INT), "All", 0, 48, 48);
    THRICE(MPI_Alltoallv, MPI_Ialltoallv, (given, rising, places, MPI_INT, taken, mine, places, MPI_INT),
           "Loose", 0, 40, 16 * me + 16);
    THRICE(MPI_Alltoallw, MPI_Ialltoallw, (given, ones, bytes_in, types, taken, ones, bytes_in, my_types),
           "Loose", 0, 15, 4 << me);
    THRICE(MPI_Reduce_scatter, MPI_Ireduce_scatter, (given, taken, rising, MPI_INT, MPI_SUM),
           "All", 0, 40, 4 * me + 4);
    THRICE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, (given, taken, 2, MPI_INT, MPI_SUM),
           "All", 0, 32, 8);
    THRICE(MPI_Scan, MPI_Iscan, (given, taken, 2, MPI_INT, MPI_SUM), "Prefix", 0, 8, 8);
    THRICE(MPI_Exscan, MPI_Iexscan, (given, taken, 2, MPI_INT, MPI_SUM), "Prefix", 0, 8, me ? 8 : 0);
    ONCE(MPI_Allreduce, (given, taken, 0, MPI_INT, MPI_SUM), "Loose", 0, 0, 0);
    ONCE(MPI_Allgatherv, (given, me != 1, MPI_INT, taken, gapped, places, MPI_INT),
         "Loose", 0, me != 1 ? 4 : 0, 12);
    MPI_Request request;
    DO(MPI_Ibarrier, (WORLD, &request), "+coll 1 %d All 0 0 0", turn++);
    DO(MPI_Wait, (&request, MPI_STATUS_IGNORE), "done");
}

static inline void in_place(void) {
    const count_t twos[4] = {2, 2, 2, 2};
    void *const own = ROOTS(MPI_IN_PLACE, (void *)given);
    const MPI_Datatype own_type = ROOTS(MPI_DATATYPE_NULL, MPI_INT), none = MPI_DATATYPE_NULL;
    ONCE(MPI_Allreduce, (MPI_IN_PLACE, taken, 3, MPI_INT, MPI_SUM), "All", 0, 12, 12);
    ONCE(MPI_Allgather, (MPI_IN_PLACE, 99, none, taken, 2, MPI_INT), "All", 0, 8, 32);
    ONCE(MPI_Allgatherv, (MPI_IN_PLACE, 99, none, taken, rising, places, MPI_INT), "All", 0, 4 * me + 4, 40);
    ONCE(MPI_Alltoall, (MPI_IN_PLACE, 99, none, taken, 2, MPI_INT), "All", 0, 32, 32);
    ONCE(MPI_Alltoallv, (MPI_IN_PLACE, NULL, NULL, none, taken, twos, places, MPI_INT), "Loose", 0, 32, 32);
    ONCE(MPI_Gather, (own, ROOTS(99, 2), own_type, taken, 2, MPI_INT, 2), "ToRoot", 2, 8, ROOTS(32, 0));
    ONCE(MPI_Scatterv, (taken, rising, places, MPI_INT, own, ROOTS(99, me + 1), own_type, 2),
         "Loose", 2, ROOTS(40, 0), 4 * me + 4);
}

/* A line of four, whose ends have one neighbour each, and then a ring in one direction. */
static inline void neighbourhoods(void) {
    const int four = 4, no = 0, next = (me + 1) % 4, last = (me + 3) % 4, one = 1;
    const int below = me > 0, above = me < 3, around = below + above;
    const count_t ones[2] = {1, 1}, up[2] = {1, 2}, down[2] = {2, 1};
    const MPI_Aint bytes_in[2] = {0, 8};
    const MPI_Datatype ints[2] = {MPI_INT, MPI_INT};
    int own_turn = 0;
    DO(MPI_Cart_create, (WORLD, 1, &four, &no, 0, &on), "coll 1 %d Loose 0 0 0;new %d %d 0,1,2,3",
       turn++, on_id = ++last_id, me);
    on_turn = &own_turn;
    THRICE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, (given, 3, MPI_INT, taken, 3, MPI_INT),
           "Loose", 0, 12, 12 * around);
    THRICE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, (given, 1, MPI_INT, taken, ones, places, MPI_INT),
           "Loose", 0, 4, 4 * around);
    THRICE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, (given, 2, MPI_INT, taken, 2, MPI_INT),
           "Loose", 0, 8 * around, 8 * around);
    THRICE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv,
           (given, up, places, MPI_INT, taken, down, places, MPI_INT),
           "Loose", 0, 4 * below + 8 * above, 8 * below + 4 * above);
    THRICE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw,
           (given, ones, bytes_in, ints, taken, ones, bytes_in, ints), "Loose", 0, 4 * around, 4 * around);
    DO(MPI_Comm_free, (&on), "");

    own_turn = 0;
    DO(MPI_Dist_graph_create_adjacent, (WORLD, 1, &last, &one, 1, &next, &one, MPI_INFO_NULL, 0, &on),
       "coll 1 %d Loose 0 0 0;new %d %d 0,1,2,3", turn++, on_id = ++last_id, me);
    ONCE(MPI_Neighbor_alltoall, (given, 2, MPI_INT, taken, 2, MPI_INT), "Loose", 0, 8, 8);
    DO(MPI_Comm_free, (&on), "");

    /* Rank 0 is the middle of a star. */
    const int ends[4] = {3, 4, 5, 6}, edges[6] = {1, 2, 3, 0, 0, 0};
    own_turn = 0;
    DO(MPI_Graph_create, (WORLD, 4, ends, edges, 0, &on), "coll 1 %d Loose 0 0 0;new %d %d 0,1,2,3",
       turn++, on_id = ++last_id, me);
    ONCE(MPI_Neighbor_allgather, (given, 1, MPI_INT, taken, 1, MPI_INT), "Loose", 0, 4, me ? 4 : 12);
    DO(MPI_Comm_free, (&on), "");
    on_turn = &turn;
}

static inline void collectives(void) {
    on = WORLD, on_id = 1, on_turn = &turn, on_members = "0,1,2,3";
    rooted();
    among_all();
    in_place();
    neighbourhoods();
}
