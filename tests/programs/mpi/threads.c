/* Threads of two ranks trade messages of seeded sizes at once, and end their requests in seeded ways. */
#include <pthread.h>

#include "expect.h"

enum { THREADS = 3, ROUNDS = 20, PAIRS = 24 };

static MPI_Comm own[THREADS];
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

static void *trade(void *number) {
    const MPI_Comm on = own[(size_t)number];
    unsigned seed = 1 + (size_t)number + THREADS * me;
    char out[100] = {0}, in[PAIRS][100];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request all[2 * PAIRS];
        int count = 0, indices[2 * PAIRS];
        for (int at = 0; at < PAIRS; at++) {
            const int bytes = rand_r(&seed) % 100, tag = round * PAIRS + at;
            MPI_Irecv(in[at], 100, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, on, &all[2 * at]);
            (bytes % 2 ? MPI_Isend : MPI_Issend)(out, bytes, MPI_CHAR, 1 - me, tag, on, &all[2 * at + 1]);
        }
        while (count != MPI_UNDEFINED) {
            const int way = rand_r(&seed) % 8;
            if (way == 0) MPI_Waitall(2 * PAIRS, all, no_statuses);
            if (way == 1) MPI_Testsome(2 * PAIRS, all, &count, indices, no_statuses);
            if (way == 2) MPI_Waitsome(2 * PAIRS, all, &count, indices, no_statuses);
            if (way == 3) MPI_Wait(&all[rand_r(&seed) % (2 * PAIRS)], MPI_STATUS_IGNORE);
            if (way > 3) MPI_Waitany(2 * PAIRS, all, &count, MPI_STATUS_IGNORE);
        }
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    REQUIRE(level == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &me);
    for (size_t at = 0; at < THREADS; at++) MPI_Comm_dup(WORLD, &own[at]);
    for (size_t at = 0; at < THREADS; at++) REQUIRE(!pthread_create(&threads[at], NULL, trade, (void *)at));
    for (size_t at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    return MPI_Finalize();
}
