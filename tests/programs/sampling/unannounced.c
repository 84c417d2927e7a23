/* Has a thread from early.c, and makes another later. With an argument, it starts the host as a
 * runtime would, so that it needs no preload. */
#include "sampled.h"

void finish_early_thread(void);

BURNER(in_main_thread)
BURNER(in_late_thread)

static int no_function(void **pointer, size_t bytes) { return pointer && bytes; }

static void *late_thread(void *unused) {
    in_late_thread(400);
    return unused;
}

int main(int argc, char **argv) {
    static hip_table table;
    (void)argv;
    if (argc > 1) OK(register_hip_table(&table, no_function));
    in_main_thread(100);
    finish_early_thread();
    join(start(late_thread, NULL));
    return 0;
}
