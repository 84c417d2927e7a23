/* Parallel regions that launch kernels. Clang gives each the line of its directive. */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

void launch(void);
int finish(void);

static int parts;

/* A call at the end of a function would be a jump, which hides its place. */
#define FUNCTION __attribute__((noinline)) static int

FUNCTION spread(void) {
#line 100
#pragma omp parallel num_threads(3) reduction(+ : parts)
    {
#pragma omp for
        for (int at = 0; at < 3; at++) parts++;
        launch();
    }
    return parts;
}

FUNCTION alone(void) {
#line 200
#pragma omp parallel num_threads(1)
    launch();
    return parts;
}

/* Only the worker can run the task, and only once it has finished its own part. */
FUNCTION delegate(void) {
    static int is_done;
#line 300
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
#pragma omp task
        launch(), __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
        while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE)) usleep(100);
    }
    return parts;
}

FUNCTION league(void) {
#pragma omp teams num_teams(2)
#pragma omp parallel num_threads(1)
    launch();
    return finish();
}

int main(int argc, char **argv) {
    if (argc > 1 && *argv[1] == 't') return league();
    int total = finish() + spread();
    total += spread();
    total += alone();
    total += delegate();
    printf("%d\n", total);
    return finish();
}
