/* Every way to make a communicator from four ranks. The test compares the members' keys. */
#include "expect.h"

#define MADE(pattern) "coll 1 %d " pattern " 0 0 0;new %d %d %s", turn++, ++last_id

static inline void meet_and_free(MPI_Comm *it) {
    DO(MPI_Barrier, (*it), "coll %d 0 All 0 0 0", last_id);
    DO(MPI_Comm_free, (it), "");
}

static inline void from_the_world(void) {
    MPI_Comm it, grid;
    MPI_Request request;
    /* The library hands out the same handle again. */
    for (int round = 0; round < 2; round++) {
        DO(MPI_Comm_dup, (WORLD, &it), MADE("Loose"), me, "0,1,2,3");
        meet_and_free(&it);
    }
    DO(MPI_Comm_dup_with_info, (WORLD, MPI_INFO_NULL, &it), MADE("Loose"), me, "0,1,2,3");
    meet_and_free(&it);
    DO(MPI_Comm_idup, (WORLD, &it, &request), "+" MADE("Loose"), me, "0,1,2,3");
    DO(MPI_Wait, (&request, MPI_STATUS_IGNORE), "done");
    meet_and_free(&it);
    DO(MPI_Comm_split_type, (WORLD, MPI_COMM_TYPE_SHARED, -me, MPI_INFO_NULL, &it), MADE("Loose"),
       3 - me, "3,2,1,0");
    meet_and_free(&it);
    DO(MPI_Comm_dup, (MPI_COMM_SELF, &it), "coll 2 0 Loose 0 0 0;new %d 0 %d", ++last_id, me);
    meet_and_free(&it);

    const int sides[2] = {2, 2}, wraps[2] = {0, 0}, kept[2] = {0, 1};
    DO(MPI_Cart_create, (WORLD, 2, sides, wraps, 0, &grid), MADE("Loose"), me, "0,1,2,3");
    DO(MPI_Cart_sub, (grid, kept, &it), "coll %d 0 Loose 0 0 0;new %d %d %s", last_id, last_id + 1,
       me % 2, me < 2 ? "0,1" : "2,3");
    last_id++;
    meet_and_free(&it);
    DO(MPI_Comm_free, (&grid), "");
}

/* Rank 0 is left out, and its ids differ from the others' from here on. */
static inline void from_a_group(void) {
    const int chosen[3] = {3, 1, 2};
    MPI_Group all, some;
    MPI_Comm it;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 3, chosen, &some);
    if (me == 0) {
        DO(MPI_Comm_create, (WORLD, some, &it), "coll 1 %d Loose 0 0 0", turn++);
        return;
    }
    DO(MPI_Comm_create, (WORLD, some, &it), MADE("Loose"), me % 3, "3,1,2");
    meet_and_free(&it);
    for (int round = 0; round < 2; round++) {
        DO(MPI_Comm_create_group, (WORLD, some, 7, &it), "new %d %d 3,1,2", ++last_id, me % 3);
        meet_and_free(&it);
    }
}

/* Ranks 2, 1 and 0 are on one side, in that order, and rank 3 is on the other. */
static inline void between_sides(void) {
    const int is_apart = me == 3, rank = is_apart ? 0 : 2 - me;
    const char *const sides = is_apart ? "3/2,1,0" : "2,1,0/3";
    int value = 0, values[3] = {0};
    MPI_Comm side, bridge, it;
    if (me == 1) usleep(3000);
    DO(MPI_Comm_split, (WORLD, is_apart, -me, &side), MADE("All"), rank, is_apart ? "3" : "2,1,0");
    const int side_id = last_id;
    for (int round = 0; round < 2; round++) {
        DO(MPI_Intercomm_create, (side, 0, WORLD, is_apart ? 2 : 3, 9, &bridge),
           "coll %d %d Loose 0 0 0;new %d %d %s", side_id, round, ++last_id, rank, sides);
        if (round == 0) DO(MPI_Comm_free, (&bridge), "");
    }
    const int id = last_id;
    if (me == 0) DO(MPI_Send, (&value, 1, MPI_INT, 0, 1, bridge), "send %d 0 1 4", id);
    if (is_apart) {
        DO(MPI_Recv, (&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, bridge, MPI_STATUS_IGNORE), "recv %d 2 1 4", id);
    }
    const int root = is_apart ? 1 : me == 1 ? MPI_ROOT : MPI_PROC_NULL;
    DO(MPI_Bcast, (&value, 1, MPI_INT, root, bridge),
       is_apart ? "coll %d 0 Loose 1 0 4" : me == 1 ? "coll %d 0 Loose * 4 0" : "", id);
    DO(MPI_Gather, (&value, 1, MPI_INT, values, 1, MPI_INT, is_apart ? MPI_ROOT : 0, bridge),
       is_apart ? "coll %d 1 Loose * 0 12" : "coll %d 1 Loose 0 4 0", id);
    DO(MPI_Allgather, (&value, 1, MPI_INT, values, 1, MPI_INT, bridge), "coll %d 2 Loose 0 4 %d", id,
       is_apart ? 12 : 4);
    DO(MPI_Comm_dup, (bridge, &it), "coll %d 3 Loose 0 0 0;new %d %d %s", id, ++last_id, rank, sides);
    DO(MPI_Comm_free, (&it), "");
    DO(MPI_Intercomm_merge, (bridge, !is_apart, &it), "coll %d 4 Loose 0 0 0;new %d %d 3,2,1,0", id,
       ++last_id, 3 - me);
    meet_and_free(&it);
    DO(MPI_Comm_disconnect, (&bridge), "");
    DO(MPI_Comm_free, (&side), "");
}

static int free_inner(MPI_Comm outer, int key, void *inner, void *state) {
    (void)outer, (void)key, (void)state;
    return MPI_Barrier(*(MPI_Comm *)inner) || MPI_Comm_free(inner);
}

/* What MPI calls in its own right is not the program's: its file layer, and a callback in a call. */
static inline void from_within(void) {
    MPI_Comm outer, inner;
    MPI_File file;
    int key;
    DO(MPI_Comm_dup, (WORLD, &outer), MADE("Loose"), me, "0,1,2,3");
    DO(MPI_Comm_dup, (WORLD, &inner), MADE("Loose"), me, "0,1,2,3");
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
    MPI_Comm_set_attr(outer, key, &inner);
    DO(MPI_Comm_free, (&outer), "");
    REQUIRE(inner == MPI_COMM_NULL);
    REQUIRE(!MPI_File_open(WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    REQUIRE(!MPI_File_write_at_all(file, 4 * me, &me, 1, MPI_INT, MPI_STATUS_IGNORE));
    REQUIRE(!MPI_File_close(&file));
}

static inline void communicators(void) {
    from_the_world();
    from_a_group();
    between_sides();
    from_within();
}
