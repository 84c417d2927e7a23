/* Calls each kind of function on four ranks, and says what must be recorded of it. */
#include <string.h>

#include "collectives.h"
#include "communicators.h"
#include "messages.h"

int main(int argc, char **argv) {
    const char *rank = getenv("PMIX_RANK");
    if (rank && strcmp(rank, "1") == 0) usleep(50000);
    MPI_Init(&argc, &argv);
    expect_from_now();
    expect("MPI_Init", "new 1 %d 0,1,2,3;new 2 0 %d;coll 1 0 " AT_ENDS " 0 0 0", me, me);
    messages();
    collectives();
    communicators();
    if (me == 2) usleep(50000);
    DO(MPI_Finalize, (), "coll 1 %d " AT_ENDS " 0 0 0", turn);
    return fclose(expected);
}
