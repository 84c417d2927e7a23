/* Each rank writes to expected.RANK what the recording must hold: a line for each call, with its steps.
 *
 *   send C PEER TAG BYTES, recv C PEER TAG BYTES      C is a communicator's id, and * a wildcard
 *   coll C NUMBER PATTERN ROOT SENT RECEIVED
 *   done, or got PEER TAG BYTES                       a completion
 *   new C RANK MEMBERS                                the other side's follow a slash
 *
 * A step with a request starts with +. Semicolons part the steps. */
#ifndef EXPECT_H
#define EXPECT_H

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int me;
static FILE *expected;
/* The latest communicator's id, and the number of the world's next collective. */
__attribute__((unused)) static int last_id = 2, turn = 1;

static inline void expect(const char *name, const char *steps, ...) {
    va_list rest;
    va_start(rest, steps);
    fprintf(expected, "%s:", name);
    vfprintf(expected, steps, rest);
    fputc('\n', expected);
    va_end(rest);
}

#define REQUIRE(condition)                                                     \
    do {                                                                       \
        if (!(condition)) {                                                    \
            fprintf(stderr, "%s:%d: rank %d\n", __FILE__, __LINE__, me);       \
            _exit(1);                                                          \
        }                                                                      \
    } while (0)

/* The steps are worked out after the call. */
#define DO(function, arguments, ...)                                           \
    do {                                                                       \
        REQUIRE(function arguments == MPI_SUCCESS);                            \
        expect(#function, __VA_ARGS__);                                        \
    } while (0)

/* The same, for a function that has a twin with large counts. */
#ifdef WIDE
#define COUNTED(function, ...) DO(function##_c, __VA_ARGS__)
typedef MPI_Count count_t;
typedef MPI_Aint offset_t;
#else
#define COUNTED DO
typedef int count_t;
typedef int offset_t;
#endif

static inline void expect_from_now(void) {
    char name[32];
    MPI_Comm_rank(WORLD, &me);
    snprintf(name, sizeof name, "expected.%d", me);
    expected = fopen(name, "w");
    REQUIRE(expected && setvbuf(expected, NULL, _IOLBF, 0) == 0);
}

/* Whether MPI_Init and MPI_Finalize are barriers. */
#ifdef OPEN_MPI
#define AT_ENDS "All"
#else
#define AT_ENDS "Loose"
#endif

static inline void barrier(void) { DO(MPI_Barrier, (WORLD), "coll 1 %d All 0 0 0", turn++); }

#endif
